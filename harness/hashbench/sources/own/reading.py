"""One source of a user's, with its file of labels, as rows."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from hashbench.data.origin import Origin
from hashbench.errors import InputError
from hashbench.sources.formats.content import SourceArrays, SourceTable
from hashbench.sources.own import cells, listed, tables
from hashbench.sources.own.choices import Choices, ColumnOptions
from hashbench.sources.own.columns import Layout
from hashbench.sources.own.discovery import FileResolver
from hashbench.sources.own.folders import infer_directory_labels, read_folder
from hashbench.sources.own.joining import concatenate_labels, concatenate_rows
from hashbench.sources.own.loading import (
    TEXT_FORMATS,
    detect_format,
    load,
)
from hashbench.sources.own.matching import with_labels
from hashbench.sources.own.matrices import feature_array, label_array, labels_beside, oriented
from hashbench.sources.own.request import Account, Location
from hashbench.sources.own.rows import Labels, Rows


class SourceReader:
    """Reads the base first, and then the other sources as things of its kind."""

    def __init__(self, account: Account, images: bool | None, resolver: FileResolver) -> None:
        self.account, self.base, self._resolver = account, list[Rows](), resolver
        self.images = images
        """Whether the rows are images, or None if the base is to show it."""

    def read(self, source: Location, label_file: Location | None) -> list[Rows]:
        """The rows of a source. A folder that holds its own split gives several."""
        options, label_name = ColumnOptions(self.account), str(label_file or source)
        names = self._resolver.find_image_files(source)
        content = None if names else load(source := self._resolver.resolve(source), self.account)
        is_table = isinstance(content, SourceTable) and not self.account.reading.transpose
        labels = None if label_file is None else self._read_label_file(label_file, options, beside_table=is_table)
        needs_labels = labels is None or labels.values is None
        if content is None:
            sources = self._read_directory(source.path, names, needs_labels)
        elif isinstance(content, SourceTable) and is_table:
            sources = [self._read_table(content, source, options, needs_labels)]
        else:
            rows, labels = self._read_arrays(content, source, options, labels)
            sources = [rows]
        options.require_found(["label_column"] if self.base else Choices._fields)
        if self.images not in (None, sources[0].are_images):
            if not self.base:
                advice = "`hashbench import` takes features, without --extractor, --pixels and --keep-images"
                raise InputError(f"{source} is neither a folder nor a list of images; {advice}")
            raise InputError("the files must be all images (folders or lists) or all features")
        if labels is not None:
            sources = [with_labels(rows, labels, label_name, need_names=content is None) for rows in sources]
        self.base, self.images = self.base or sources, sources[0].are_images
        return sources

    def _read_label_file(self, file: Location, options: ColumnOptions, beside_table: bool) -> Labels:
        file = self._resolver.resolve(file, default_format="txt")
        content = load(file, self.account)
        if not isinstance(content, SourceTable):
            labels = concatenate_labels([label_array(shard, file) for shard in content], str(file))
            assert labels.values is not None and labels.origin is not None
            if labels.values.ndim != 2 or not self.account.reading.label_column:
                return labels
            content = _make_numbered_table(labels.values, labels.origin)
        frame = content.frame
        columns = range(frame.shape[1]) if frame.shape[1] > 1 else range(0)
        naming = [] if beside_table else [i for i in columns if listed.is_unique(frame.iloc[:, i])]
        numbered = {"label_column": columns, "ignore_column": naming, "time_column": [] if beside_table else columns}
        choices = options.choices(frame.columns, numbered)
        for position in choices.ignore_column:
            self.account.remark(f"{file}: column {frame.columns[position]} is left out")
        return listed.table_labels(Layout(content, choices), self.account)

    def _read_arrays(
        self,
        content: SourceTable | Iterable[SourceArrays],
        source: Location,
        options: ColumnOptions,
        labels: Labels | None,
    ) -> tuple[Rows, Labels | None]:
        """Return an array's rows, and the labels that they are given or that lie beside them."""
        if isinstance(content, SourceTable):
            if len(source.paths) > 1:
                raise InputError(f"{source}: --transpose takes one table, not shards")
            content = [SourceArrays({"array": tables.parse_transposed_matrix(content)}, str(source), content.metadata)]
        if len(source.paths) == 1:
            rows, labels = self._read_shard(next(iter(content)), source, labels, has_label_file=labels is not None)
        else:
            pairs = (self._read_shard(shard, source, None, has_label_file=labels is not None) for shard in content)
            labelled = (rows if own is None else with_labels(rows, own, str(rows.origin)) for rows, own in pairs)
            rows = concatenate_rows(labelled, source, self.account)
        numbers = range(1, rows.x.shape[1] + 1)
        choices = options.choices(numbers)
        is_selection = bool(choices.keep_column) and self.account.reading.codes == "packed"
        if choices.label_column or choices.ignore_column or choices.time_column or is_selection:
            table = _make_numbered_table(rows.x, rows.origin)
            chosen = tables.read_feature_rows(Layout(table, choices), self.account)
            return with_labels(replace(chosen, metadata=rows.metadata), rows.labels, str(source)), labels
        kept = [str(position + 1) for position in choices.keep_column]
        return replace(rows, columns=[*map(str, numbers)], kept=kept), labels

    def _read_shard(
        self, shard: SourceArrays, source: Location, labels: Labels | None, has_label_file: bool
    ) -> tuple[Rows, Labels | None]:
        reading = self.account.reading
        x, name = feature_array(shard, source, are_packed=reading.codes == "packed")
        if not (has_label_file or reading.label_column):
            labels = labels_beside(shard, name, source, self.account)
        changes_width = reading.ignore_column or reading.label_column or reading.time_column
        width = self.base[0].x.shape[1] if self.base and not (self.images or changes_width) else None
        x, values = oriented(x, None if labels is None else labels.values, width, shard, self.account)
        origin = Origin.for_file(shard.file_name + (f":{source.key}" if source.key else ""), len(x))
        if labels is not None:
            is_turned = values is not None and labels.values is not None and len(values) != len(labels.values)
            label_origin = Origin.for_file(str(labels.origin), len(x)) if is_turned else labels.origin
            labels = replace(labels, values=values, origin=label_origin or origin)
        return Rows(x, Labels(), origin, metadata=shard.metadata), labels

    def _read_table(self, table: SourceTable, source: Location, options: ColumnOptions, needs_labels: bool) -> Rows:
        reading = self.account.reading
        layout = Layout(table, options.choices(table.frame.columns), reading.codes)
        images = self.images
        if images is None:
            images = not reading.codes and listed.is_image_list(layout, Path(reading.root or source.path.parent))
        if not (images and layout.images):
            return tables.read_feature_rows(layout, self.account)
        rows = listed.image_rows(layout, source.path.parent, self.account)
        has_paths = table.is_archive or cells.is_text(layout.get_column(layout.images[0]))
        may_infer = has_paths and (reading.directory_labels or not reading.ignore_column)
        if not (needs_labels and may_infer and rows.labels.values is None):
            return rows
        names = [picture.name for picture in rows.x]
        classes = infer_directory_labels(names, str(source), self._get_base_classes(), self.account)
        return replace(rows, labels=replace(rows.labels, values=classes))

    def _read_directory(self, directory: Path, names: list[str], needs_labels: bool) -> list[Rows]:
        sources = read_folder(directory, names, self._get_base_classes() if needs_labels else None, self.account)
        if needs_labels and (self.base or sources)[0].labels.values is not None:
            return [self._add_listed_labels(rows) if rows.labels.values is None else rows for rows in sources]
        return sources

    def _add_listed_labels(self, rows: Rows) -> Rows:
        """Queries without class folders may have their labels in one list beside them, as Tiny ImageNet's do."""
        lists = [path for path in Path(rows.origin.name).glob("[!.]*") if detect_format(path) in TEXT_FORMATS]
        if len(lists) != 1 or not isinstance(table := load(Location((lists[0],)), self.account), SourceTable):
            return rows
        layout = Layout(table, Choices([], [], [], []))
        return with_labels(rows, listed.table_labels(layout, self.account), str(lists[0])) if layout.images else rows

    def _get_base_classes(self) -> set[str]:
        values = self.base[0].labels.values if self.base else None
        return set() if values is None else {value for value in values if isinstance(value, str)}


def _make_numbered_table(x: np.ndarray, origin: Origin) -> SourceTable:
    return SourceTable(pd.DataFrame(x, columns=range(1, x.shape[1] + 1)), origin)
