from saved import opened

from tabmill.cli.screen import show
from tabmill.report.terminal import summary_view


def test_the_summary_lists_every_member_of_the_blend(capsys):
    summary = opened("linear").summary
    rows = [
        summary["leaderboard"][0] | {"name": f"candidate {place}", "weight": weight}
        for place, weight in enumerate([0.6, 0, 0, 0, 0, 0, 0.4])
    ]
    show(summary_view(summary | {"leaderboard": rows, "config": {}}))
    shown = capsys.readouterr().out
    assert "candidate 6" in shown
    assert "candidate 5" not in shown
