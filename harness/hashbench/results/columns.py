"""The columns of the exported table that say what was run. The measured ones are in the registry of metrics."""

FIRST = {
    "algorithm": "The method's name",
    "dataset": "The dataset's name",
    "params": "All its build and search parameters, as JSON",
    "seed": "The seed, which draws the task and is given to the method",
    "step": "The step of a stream, from 0",
    "status": "`ok`, `error`, `timeout`, `oom`, `invalid`, `skipped` or `running`",
    "k": "The number of answers to a query. It is empty for scores by codes alone.",
}
OF_TIMING = {
    "qps": "Queries in a second, which is 10⁶ / `total_us`",
    "radii": "How many of the timed queries filled their pool at each Hamming radius",
    "repetitions": "How often the setting was timed. Query times are those of the median repetition.",
}
LAST = {
    "extra_labels": "Whether the method was given more labels than the dataset's share",
    "notes": "What the method or the host has to say about this result",
    "message": "Why the status is not `ok`",
    "stop_reason": "On the last point of a curve, why the curve goes no further",
    "build": "The build parameters, as JSON",
    "search": "The search parameters, as JSON",
    "mode": "`static` or `stream`",
    "split": "Whether the queries were the `test` or the `validation` ones",
    "fixed_queries": "Whether all seeds have the same queries",
    "overlap": "How many queries are also rows of the database",
    "provenance": "Where the collection's features came from",
    "caveat": "What a reader should know about the dataset",
    "headline": "The score by which the dataset's methods are compared",
    "dataset_id": "A hash of the data and the protocol. Results with different ids are never pooled.",
    "machine": "The hardware. Times compare only where this and the next four columns agree.",
    "runner": "How the worker was started",
    "block": "How many queries were asked at once",
    "parallelism": "How many jobs ran at once",
    "threads": "How many threads the job had",
    "version": "A hash of the method's code and its environment",
    "source": "A hash of the method's own files",
    "hashbench": "The release that ran it",
    "key": "A hash of all that can change the result",
}
