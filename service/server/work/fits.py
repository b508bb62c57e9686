"""One fit, from the body of its request to a model that is ready to store."""

import solver
from service.errors import TooLarge
from service.limits import Allowance, Run
from service.model.writing import outline_size, points_size
from service.server import telemetry
from service.server.parsing.body import Body, parse
from service.server.parsing.requests import FitRequest
from service.server.settings import Settings
from service.server.store import NewModel
from service.server.telemetry import Timings
from service.server.work.documents import bytes_to_seal, seal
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

    def fit(self, body: Body, *, answered: bool) -> tuple[NewModel, bool]:
        """Parse the request, fit its data, and seal the model. Also says whether an answer is to have its path."""
        size = len(body.content)
        request, data = parse(body, FitRequest, self._settings, self.memory)
        model = fit_model(data, request, self._run, Origin(size, body.file_name, sha256_of(data, request)))
        telemetry.fits_unconverged.inc(not model.converged)
        store, send_path = request.store is not False, answered and request.path is not False
        # The limit on a body holds for the document too, so that whatever can be fetched can be imported.
        if outline_size(model) + points_size(model) * (store or send_path) > self._settings.max_body_bytes:
            raise TooLarge(
                f"the model, with {model.n_coefficients:,} coefficients on its path, is past the limit on a "
                "body's size (LASSO_MAX_BODY_BYTES); ask for fewer lambdas"
            )
        self.memory.grow_to(bytes_to_seal(model))
        self.memory.grow_by(points_size(model) * send_path)  # another thread writes it, in none of what the fit freed
        sealed = seal(model, request.name, request.promote, store=store)
        self.timings.lap("write")
        return sealed, send_path
