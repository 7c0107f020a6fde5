"""Each task in `TASKS`, from a table to a saved model."""

import pytest
from examples import findings, flowers, houses, loans

import tabmill
from tabmill.core.tasks import TASKS


@pytest.mark.parametrize("task", TASKS.values())
def test_a_task_trains_saves_explains_and_reports(task, tmp_path):
    make = flowers if task.predicts_each_class else loans if task.has_classes else houses
    table, path, report = make(300), tmp_path / "model.tabmill", tmp_path / "report.html"
    model = tabmill.train(table, table.columns[-1], task=task, folds=3, output=path, report=report)
    assert not findings(model, "baseline")
    assert model.summary["baseline_name"] in report.read_text("utf-8")
    loaded = tabmill.load(path)
    assert loaded.summary["task"] == task
    assert loaded.predict_table(table, reasons=1).equals(model.predict_table(table, reasons=1))
    assert loaded.evaluate(table)["metric"] == task.default_metric
