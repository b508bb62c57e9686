"""One fit, from the body of its request to a model that is ready to store."""

import solver
from service.errors import TooLarge
from service.limits import Allowance, Run
from service.model import Model
from service.model.document import bytes_to_load
from service.server import telemetry
from service.server.parsing.body import Body, parse
from service.server.parsing.requests import FitRequest
from service.server.settings import Settings
from service.server.store import NewModel
from service.server.store.schema import new_id
from service.server.telemetry import Timings
from service.server.work.memory import Reservation
from service.training import Origin, check_fit, fit_model
from service.training.provenance import sha256_of


class FitWork:
    """The same whether a request or a job asked for the fit."""

    def __init__(self, settings: Settings, memory: Reservation, timings: Timings) -> None:
        self.memory, self.timings, self.control = memory, timings, solver.Control()
        self._settings = settings
        allowance = Allowance(settings, memory)
        self._run = Run(allowance, self.control, timings.lap, settings.source_roots, settings.dask_scheduler)

    def check(self, body: Body) -> FitRequest:
        """Refuse what is wrong with a request whatever its rows hold."""
        request, data = parse(body, FitRequest, self._settings, self.memory, keep=True)
        check_fit(data, request, self._run)
        return request

    def fit(self, body: Body) -> NewModel:
        """Parse the request, fit its data, and write the document."""
        size = len(body.content)
        request, data = parse(body, FitRequest, self._settings, self.memory)
        model = fit_model(data, request, self._run, Origin(size, body.file_name, sha256_of(data, request)))
        telemetry.fits_unconverged.inc(not model.converged)
        if (size := model.json_size()) > self._settings.max_body_bytes:
            raise TooLarge(
                f"the model, with {model.n_coefficients:,} coefficients on its path, is past the limit on a "
                "body's size (LASSO_MAX_BODY_BYTES); ask for fewer lambdas"
            )
        # Writing it takes no more than loading it will, so no model is stored that is too large to use.
        self.memory.grow_to(bytes_to_load(size, len(model.feature_names)))
        sealed = seal(model, request.name, request.promote, store=request.store is not False)
        self.timings.lap("write")
        return sealed


def seal(model: Model, name: str | None, promote: bool | None, *, store: bool) -> NewModel:
    """Serialise a model, under a new id if it is to be stored."""
    model = model.model_copy(update={"model_id": new_id() if store else None, "name": name, "version": None})
    return NewModel(model.model_id, model.summary_json(), model.to_json(), name, promote is not False)
