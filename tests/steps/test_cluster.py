from datetime import date

import numpy as np
import polars as pl
import pytest
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.preprocessing import scale

from tabmill import InputError, steps


def machines(count, demand, months=12):
    rng = np.random.default_rng(0)
    atm, month = np.divmod(np.arange(count * months), months)
    return pl.DataFrame(
        {
            "atm": [f"atm{number:05}" for number in atm],
            "day": [date(2021, number + 1, 1) for number in month],
            "cash": demand(atm, month) + rng.normal(size=len(atm)),
        }
    )


@pytest.mark.parametrize("method", ["kmeans", "agglomerative"])
@pytest.mark.parametrize("k", [3, "elbow", "silhouette"])
def test_three_sorts_of_machine_are_found(method, k):
    frame = machines(30, lambda atm, month: atm % 3 * 20)
    step = steps.GroupByClusters("atm", method=method, k=k)
    assert adjusted_rand_score(step.fit_transform(frame)["atm"], np.arange(360) // 12 % 3) == 1
    if k != 3:
        assert step.curves_.filter("chosen")["x"].to_list() == [3, 3]
    new = frame.head(2).with_columns(atm=pl.Series(["new", None]))
    assert step.transform(new)["atm"].to_list() == ["other", None]


def test_groups_and_silhouette_equal_scikit_learns():
    frame = machines(40, lambda atm, month: atm**1.5)
    step = steps.GroupByClusters("atm", method="agglomerative", statistics=["mean", "std"]).fit(
        frame
    )
    cash = frame["cash"].to_numpy().reshape(40, 12)
    points = scale(np.c_[cash.mean(axis=1), cash.std(axis=1, ddof=1)])
    chosen = step.curves_.filter("chosen", curve="silhouette").row(0, named=True)
    expected = AgglomerativeClustering(int(chosen["x"])).fit_predict(points)
    assert adjusted_rand_score(step.learned_["group"], expected) == 1
    assert chosen["y"] == pytest.approx(silhouette_score(points, expected))


def test_a_period_tells_shapes_apart_where_means_agree():
    frame = machines(20, lambda atm, month: 10 * ((month < 6) == atm % 2))
    step = steps.GroupByClusters("atm", period="day", part="quarter").fit(frame[1:])
    assert adjusted_rand_score(step.learned_["group"], np.arange(20) % 2) == 1


def test_entities_beyond_the_sample_join_the_nearest_cluster():
    frame = machines(6000, lambda atm, month: atm % 2 * 30, months=1)
    step = steps.GroupByClusters("atm", k=2).fit(frame)
    assert adjusted_rand_score(step.learned_["group"], np.arange(6000) % 2) == 1


def test_only_numbers_describe_an_entity():
    with pytest.raises(InputError, match='"day" is not'):
        steps.GroupByClusters("atm", using="day").fit(machines(3, np.add))


def test_tags_that_occur_together_share_a_group():
    lists = ["tea|milk", "tea|sugar", "tea|milk|sugar", "nail|saw", "nail|glue", "saw|glue|nail"]
    step = steps.GroupTags("tags").fit(pl.DataFrame({"tags": lists * 5 + ["tea|nail"]}))
    made = step.transform(pl.DataFrame({"tags": ["sugar|milk", "saw|tea", "kite", None]}))
    drinks, tools = "tea+milk+sugar", "nail+glue+saw"
    assert made["tags"].to_list() == [drinks, f"{tools}|{drinks}", "other", None]
