"""Writes a model as SQL, ONNX or a workbook."""
