"""The summary of rows labelled by a saved model."""

from vqtools.data.dataset import Dataset
from vqtools.data.features import Cells
from vqtools.model import Model
from vqtools.model.describing import short_names
from vqtools.model.fitted import Assigned
from vqtools.model.oddities import oddities
from vqtools.report.columns import columns_summary
from vqtools.report.summary import Summary, rows, table


def assignment_summary(assigned: Assigned, model: Model, cells: Cells, dataset: Dataset) -> Summary:
    names = model.names or short_names(model.features, model.means, model.sizes)
    sizes, before = assigned.sizes, model.sizes / model.sizes.sum()
    lines = [
        [n, f"{size:,}", f"{size / assigned.rows:.1%}", f"{before[n]:.1%}", names[n]]
        for n, size in enumerate(sizes)
    ]
    columns = columns_summary(model.features, oddities(model.features, cells, dataset))
    return Summary(
        [
            f"Assigned {rows(assigned.rows)}.",
            *table(["cluster", "rows", "share", "in the model", "name"], lines, texts=1),
            *columns.lines,
        ],
        {"rows": assigned.rows, "sizes": sizes, "names": names} | columns.facts,
    )
