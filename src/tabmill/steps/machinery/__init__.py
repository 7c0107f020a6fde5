"""What makes a step a scikit-learn transformer: parameters, columns, frames and names."""
