"""Methods compared like with like: on the same data, at the same code length, with the same labels and seeds."""

import json

import numpy as np
import pandas as pd

from hashbench.errors import InputError
from hashbench.results.selection import known_name
from hashbench.results.significance import NO_QUERY_SCORES, QueryScores, compare_all_pairs, compare_pair, holm
from hashbench.results.statistics import DATA
from hashbench.results.table import COSTS, TIMES
from hashbench.scoring.metrics import HEADLINE, Metric, find_metric

COLUMN = [*DATA, "bits"]
_RUN = ["algorithm", "build", "search", "k", "extra_labels", "seed"]
_SETUP = ["machine", "parallelism", "threads"]
_SEED_COLUMNS = [*COLUMN, "metric", "name", "track", *_RUN, "params", "score", "training_s", "threads", "key"]
_SEED_COLUMNS += ["fixed_queries"]
CELL_COLUMNS = [*COLUMN, "metric", "name", "track", "algorithm", "params", "mean", "sd", "seeds", "ranked", "best"]
CELL_COLUMNS += ["p", "p_holm", "training_s", "threads"]


def seed_scores(table: pd.DataFrame, metric: str | None = None) -> pd.DataFrame:
    """A row for each variant of a method, code length and seed, with its mean `score` over steps.

    The metric is by default each dataset's headline. Only rows of one `track` may be ranked together: it is empty, or
    says that a method stores more bits than the code length or was given more labels. All times are those of one
    number of `threads`, the smallest in the table.
    """
    parts, finished = [], table[table.status == "ok"]
    threads = finished.threads.min()
    finished = finished.assign(**{name: finished[name].where(finished.threads == threads) for name in TIMES})
    for _, rows in finished.sort_values("threads", kind="stable").groupby(DATA, sort=False):
        chosen = find_metric(metric or _headline(rows))
        if chosen.name in rows and rows[chosen.name].notna().any():
            parts.append(_of_dataset(rows, chosen))
    if not parts:
        return pd.DataFrame(columns=_SEED_COLUMNS)
    scores = pd.concat(parts, ignore_index=True)
    return scores.assign(name=_names(scores), threads=threads)[_SEED_COLUMNS]


def _headline(rows: pd.DataFrame) -> str:
    """A stream that was run with --scores-only has no answers to score, only codes."""
    name = rows.headline.iloc[-1]
    return name if rows.k.notna().any() or find_metric(name).is_of_codes else HEADLINE["static"]


def _of_dataset(rows: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    rows = rows.assign(score=rows[metric.name].astype(float), k=rows.k.fillna(0), bits=rows.bits.fillna(0))
    if metric.is_of_codes:
        rows = rows.assign(search="{}", params=rows.build)
    if metric.is_of_codes or "stream" in metric.needs:
        rows = rows.assign(k=0)
    scored = rows.dropna(subset="score")
    if metric.name in COSTS:
        scored = _on_one_setup(scored, [*_SETUP, "block"])
    # A score counts once, whatever the machine: that of the newest run with the fewest threads.
    scored = scored.assign(line=scored.groupby(_RUN, sort=False).ngroup()).sort_values("line", kind="stable")
    fewest_threads = scored.groupby([*_RUN, "step"]).threads.transform("min")
    steps = scored[scored.threads == fewest_threads].drop_duplicates([*_RUN, "step"], keep="last")
    kept = {name: (name, "first") for name in (*DATA, "params", "key", "source", "fixed_queries")}
    sizes = {name: (name, "max") for name in ("bits", "bits_stored")}
    runs = (
        steps.groupby(_RUN, sort=False)
        .agg(score=("score", "max" if metric.group == "size" else "mean"), **kept, **sizes)
        .reset_index()
    )
    timed = _on_one_setup(rows.dropna(subset="update_s"), _SETUP)
    job = ["algorithm", "build", "seed"]
    seconds = timed.groupby([*job, "step"]).update_s.max().groupby(job).sum().rename("training_s")
    tracks = map(track_name, runs.bits, runs.bits_stored.fillna(0), runs.extra_labels, strict=True)
    return runs.join(seconds, on=job).assign(metric=metric.name, track=list(tracks))


def _on_one_setup(rows: pd.DataFrame, setup: list[str]) -> pd.DataFrame:
    """Times from different set-ups cannot be compared, so only the one that has the most jobs is kept."""
    if rows.empty:
        return rows
    jobs = rows.drop_duplicates([*setup, "algorithm", "build", "seed"]).groupby(setup).size()
    return rows[(rows[setup] == list(jobs.idxmax())).all(axis=1)]


def track_name(bits: int, stored: int, extra_labels: bool) -> str:
    marks = [f"{stored / bits:.3g}× the bits"] if stored > bits > 0 else []
    return ", ".join([*marks, "all labels"] if extra_labels else marks)


def _names(scores: pd.DataFrame) -> list[str]:
    """Each row's algorithm, with the parameters in which two of its runs differ within one column.

    So settings that were tuned for each dataset or code length stay on one line. Runs of different source files
    do not.
    """
    parameters = [json.loads(text) | ({"k": k} if k else {}) for text, k in zip(scores.params, scores.k, strict=True)]
    differing: dict[str, set[str]] = {algorithm: set() for algorithm in scores.algorithm}
    for (*_, algorithm), rows in scores.groupby([*COLUMN, "algorithm"]).indices.items():
        for name in {name for row in rows for name in parameters[row]}:
            if len({str(parameters[row].get(name)) for row in rows}) > 1:
                differing[algorithm].add(name)
    sources = scores.source.astype("str").fillna("")
    is_edited = sources.where(sources != "").groupby(scores.algorithm).transform("nunique") > 1
    marks = [
        [f"source={source[:6] or 'unknown'}"] if edited else []
        for source, edited in zip(sources, is_edited, strict=True)
    ]
    return [
        " ".join([algorithm, *(f"{n}={v}" for n, v in own.items() if n in differing[algorithm]), *mark])
        for algorithm, own, mark in zip(scores.algorithm, parameters, marks, strict=True)
    ]


def on_common_seeds(scores: pd.DataFrame) -> pd.DataFrame:
    """In each column and track, the seeds that all its methods have. Where there are none, it is not `ranked`."""
    groups = [*COLUMN, "track"]
    is_common = scores.groupby([*groups, "seed"]).name.transform("size") == scores.groupby(groups).name.transform(
        "nunique"
    )
    ranked = is_common.groupby([scores[name] for name in groups]).transform("any").astype(bool)
    return scores.assign(ranked=ranked)[is_common | ~ranked]


def cells_of(
    scores: pd.DataFrame, against: str | None = None, digits: int = 3, query_scores: QueryScores = NO_QUERY_SCORES
) -> pd.DataFrame:
    """The cells of a paper's table: means and sample standard deviations over seeds.

    `best` are those that equal the best of their column and track, as far as `digits` show. `p` is from a paired test
    `against` a method, and `p_holm` is corrected for the tests of its column.
    """
    reference, cells = None if against is None else _reference(scores, against), []
    for _, rows in on_common_seeds(scores).groupby([*COLUMN, "track"], sort=False):
        by_seed = rows.pivot(index="seed", columns="name", values="score")
        own = rows.groupby("name", sort=False).agg(
            **{
                name: (name, "first")
                for name in (*COLUMN, "metric", "track", "algorithm", "params", "ranked", "threads")
            },
            mean=("score", "mean"),
            sd=("score", "std"),
            seeds=("score", "size"),
            training_s=("training_s", "mean"),
        )
        better, shown = find_metric(own.metric.iloc[0]).better, own["mean"].map(lambda mean: round(mean, digits))
        own["best"] = (
            own.ranked & (len(own) > 1) & bool(better) & (shown == shown.agg("max" if better == "higher" else "min"))
        )
        own["p"] = np.nan
        if reference in by_seed and own.ranked.all():
            load_queries = query_scores.make_loader(rows)
            for name in own.index.drop(reference):
                own.loc[name, "p"] = compare_pair(by_seed[name], by_seed[reference], load_queries).p
        cells.append(own.assign(p_holm=holm(own.p.to_numpy())).reset_index())
    return pd.concat(cells, ignore_index=True)[CELL_COLUMNS] if cells else pd.DataFrame(columns=CELL_COLUMNS)


def _reference(scores: pd.DataFrame, against: str) -> str:
    """The line of a table that `--against` names."""
    if against in set(scores.name):
        return against
    own = scores[scores.algorithm == known_name("algorithm", against, set(scores.algorithm))]
    names = (own[own.track == ""] if (own.track == "").any() else own).name.unique()
    if len(names) > 1:
        raise InputError(f"--against {against} could be any of: {', '.join(names)}. Name one, or choose with --where")
    return names[0]


def compare(
    table: pd.DataFrame, metric: str | None = None, query_scores: QueryScores = NO_QUERY_SCORES
) -> pd.DataFrame:
    """Paired tests between every two methods of a dataset, code length and track, over the seeds that both have.

    `p_holm` is corrected for the number of pairs among those methods.
    """
    rows = []
    for (dataset, _, bits, track), own in seed_scores(table, metric).groupby([*COLUMN, "track"], sort=False):
        pairs = compare_all_pairs(
            own.pivot(index="seed", columns="name", values="score"), query_scores.make_loader(own)
        )
        where = {"dataset": dataset, "score": own.metric.iloc[0], "bits": bits or None, "track": track}
        rows += pairs.assign(**where, p_holm=holm(pairs.p.to_numpy())).to_dict("records")
    columns = ["dataset", "score", "first", "second", "seeds", "difference", "p", "p_holm", "bits", "track"]
    return pd.DataFrame(rows, columns=[*columns, "difference_ci"]).astype({"bits": "Int64"})


def omissions(table: pd.DataFrame, scores: pd.DataFrame) -> list[str]:
    """What a comparison of these results leaves out, in words."""
    notes = []
    if len(scores) and len(others := sorted(set(table.threads[table.status == "ok"]) - set(scores.threads))):
        notes.append(
            f"times of --threads {', '.join(map(str, others))} are left out; --where threads={others[0]} has them"
        )
    for (dataset, identity), rows in table.groupby(DATA, sort=False):
        own = scores[(scores.dataset == dataset) & (scores.dataset_id == identity)]
        job = ["algorithm", "build", "seed"]
        lacking = rows[~pd.MultiIndex.from_frame(rows[job]).isin(list(own[job].itertuples(index=False)))]
        metric = own.metric.iloc[0] if len(own) else "the score"
        for status, some in lacking.groupby("status"):
            why = f"lack {metric}" if status == "ok" else f"have the status {status}"
            notes.append(f"{dataset}: jobs of {', '.join(some.algorithm.unique())} {why}, and are left out")
        if len(extra := own.drop(on_common_seeds(own).index)):
            names = ", ".join(extra.algorithm.unique())
            notes.append(f"{dataset}: some seeds of {names} are left out, since other methods lack them")
    return notes
