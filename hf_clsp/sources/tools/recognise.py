"""Tell which tool wrote a table, and unfold what it nests."""

import pyarrow as pa
from datasets import Dataset, Features

from hf_clsp.core.arrow_types import is_text
from hf_clsp.core.columns import find_column
from hf_clsp.dataset.tables import arrow_column, one_column, with_columns, without_columns
from hf_clsp.sources.frames import column_of
from hf_clsp.sources.options import RoleOptions
from hf_clsp.sources.roles.table import Table
from hf_clsp.sources.tools import argilla, crowds, doccano, label_studio, models, prodigy
from hf_clsp.sources.tools.tool import Tool
from hf_clsp.sources.ways.nested import cells_of

_TOOLS = (
    *(label_studio.TASKS, label_studio.FLAT, prodigy.TOOL),
    *(argilla.FLAT, argilla.NESTED, argilla.VERSION_1, argilla.TEXT_RECORDS),
    *(crowds.MTURK, crowds.TOLOKA, crowds.CROWDFLOWER, crowds.SAGEMAKER, doccano.TOOL),
    *(models.CHAT_BATCH, models.WRENCH, models.ZERO_SHOT, models.CLASSIFICATION),
)


def recognise(table: Table) -> Tool | None:
    return next((tool for tool in _TOOLS if tool.matches(table)), None)


def unfold(dataset: Dataset, tool: Tool, options: RoleOptions) -> Dataset:
    """`data: {"text": ...}` becomes a column `text`, or `data.text` if that name is taken."""
    dataset = tool.reshape(Table(dataset, options, None, None)) if tool.reshape else dataset
    for name in filter(None, (find_column(each, dataset.column_names) for each in tool.unfolded)):
        parts = _parts(arrow_column(dataset, name))
        taken = [column for column in dataset.column_names if column != name]
        named = {f"{name}.{key}" if find_column(key, taken) else key: values for key, values in parts.items()}
        features = Features.from_arrow_schema(pa.schema({key: values.type for key, values in named.items()}))
        additions = [one_column(key, values, features[key]) for key, values in named.items()]
        dataset = with_columns(without_columns(dataset, name), *additions) if additions else dataset
    return dataset


def _parts(column: pa.ChunkedArray) -> dict[str, pa.Array]:
    if pa.types.is_struct(column.type):
        return dict(zip(column.type.names, column.flatten(), strict=True))
    records = [each if isinstance(each, dict) else {} for each in cells_of(column)] if is_text(column.type) else []
    keys = dict.fromkeys(key for record in records for key in record)
    return {str(key): column_of([record.get(key) for record in records]) for key in keys}
