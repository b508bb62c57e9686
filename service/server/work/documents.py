"""Models on their way into the store and out of it, each step within the memory budget.

A long path's points are packed, and kept beside an outline of the document. A short path is quicker to use where it
is, in the JSON; and there it also is in every model from a store of version 1 or 2.
"""

from collections.abc import Collection

from service.errors import Invalid
from service.limits import BYTES_PER_COLUMN, READING_FACTOR
from service.model import Model
from service.model.points import PackedPoints, Read, pack
from service.model.reading import read_outline
from service.model.summary import summary_json
from service.model.writing import outline, outline_size, with_points, without_path
from service.server.store import ModelStore, NewModel
from service.server.store.models import Size
from service.server.store.schema import new_id
from service.server.work.memory import Reservation

_SHORT_PATH = 2000  # coefficients
_TO_FETCH = 3  # bytes of memory for each byte of JSON that is only sent: the driver's copies
_TO_PACK = 24  # for each coefficient: as it is held, and as it is packed
_TO_WRITE = 5  # for each byte of packed points, as JSON in a buffer that grows
_TO_DRAW = 3  # likewise, as the report's arrays
_TO_DESCRIBE = 6000  # for each of the model's own coefficients: its row in the report, and its part in the effects
_ONLY_DESCRIPTIVE = ("coefficients", "standardized_coefficients", "selection")  # predictions come from the path


def bytes_to_seal(model: Model) -> int:
    """The memory to store a model. Loading it takes no more, so none is too large to use."""
    points = _TO_PACK * model.n_coefficients
    return _bytes_to_load(outline_size(model), len(model.feature_names), len(model.coefficients)) + points


def seal(model: Model, name: str | None, promote: bool | None, *, store: bool) -> NewModel:
    """Serialise a model, under a new id if it is to be stored."""
    model = model.model_copy(update={"model_id": new_id() if store else None, "name": name, "version": None})
    if model.has_path and model.n_coefficients > _SHORT_PATH:
        document, points = outline(model), pack(model.path.coefficients, model.width)
    else:
        document, points = model.to_json(), b""
    return NewModel(model.model_id, summary_json(model), document, name, promote is not False, points)


def sealed_document(model: NewModel, *, path: bool) -> bytes:
    """The JSON of a model that has just been sealed."""
    return _answer(model.document, (lambda start, end: model.points[start:end]) if model.points else None, path)


def fetch_document(store: ModelStore, model_id: str, memory: Reservation, *, path: bool) -> bytes:
    """The JSON of one of the reservation's owner's models."""
    size = store.size(memory.owner, model_id)
    memory.grow_by(_TO_FETCH * size.document + _TO_WRITE * size.points * path)
    return _answer(store.document(memory.owner, model_id), store.points_reader(model_id) if size.points else None, path)


def load_to_predict(store: ModelStore, model_id: str, memory: Reservation) -> Model:
    """One of those models, without what only describes it. It may read the store for any λ but its own."""
    return _load(store, model_id, memory, store.size(memory.owner, model_id), _ONLY_DESCRIPTIVE)


def load_to_report(store: ModelStore, model_id: str, memory: Reservation) -> Model:
    """The whole of one, once there is memory to draw it."""
    size = store.size(memory.owner, model_id)
    memory.grow_by(_TO_DRAW * size.points + _TO_DESCRIBE * size.n_nonzero)
    model = _load(store, model_id, memory, size, ())
    model.require_path("the report")
    return model


def _bytes_to_load(json_size: int, n_features: int, n_nonzero: int) -> int:
    return READING_FACTOR * json_size + BYTES_PER_COLUMN * (n_features + n_nonzero)


def _answer(document: bytes, points: Read | None, path: bool) -> bytes:
    if not path:
        return without_path(document)
    return with_points(document, PackedPoints(points)) if points else document


def _load(store: ModelStore, model_id: str, memory: Reservation, size: Size, emptied: Collection[str]) -> Model:
    memory.grow_by(_bytes_to_load(size.document, size.n_features, size.n_nonzero))
    document = store.document(memory.owner, model_id)
    try:
        if not size.points:
            return Model.from_json(document)
        return Model.of_document(read_outline(document, PackedPoints(store.points_reader(model_id)), emptied))
    except Invalid:  # the first release stored such fits, with null for each number that was not finite
        message = "The model cannot be used, because its numbers overflowed when it was fitted. Fit it again."
        raise Invalid(message) from None
