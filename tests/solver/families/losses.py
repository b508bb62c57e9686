"""Each family's loss from its definition, sharing nothing with the solver, and problems to try them on."""

import numpy as np
from scipy import sparse
from scipy.special import expit, log_softmax, logsumexp, softmax, xlogy

FAMILIES = ("binomial", "multinomial", "poisson", "tweedie", "gamma", "cox")


def power(options):
    return {"poisson": 1, "gamma": 2}.get(options.family, options.tweedie_power or 1.5)


def target(family, signal, rng, classes=3):
    """Random targets that follow a signal, with several rows of every kind."""
    n = len(signal)
    if family == "binomial":
        return np.r_[np.arange(6) % 2, (signal > rng.logistic(size=n))[6:]].astype(float)
    if family == "multinomial":
        drawn = (np.outer(signal, np.linspace(-1, 1, classes)) + rng.gumbel(size=(n, classes))).argmax(axis=1)
        return np.r_[np.arange(3 * classes) % classes, drawn[3 * classes :]].astype(float)
    if family == "cox":
        times = np.ceil(rng.exponential(np.exp(-signal)) * rng.choice([3, 30, 1e6]))
        return np.c_[times, np.r_[np.ones(6), rng.random(n - 6) < 0.7]]
    counts, amounts = rng.poisson(np.exp(signal / 2)) + (np.arange(n) < 6), rng.gamma(3, np.exp(signal / 2))
    return {"poisson": counts * 1.0, "gamma": amounts, "tweedie": amounts * (counts > 0)}[family]


def problem(family, n=120, p=5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    X[:, 1:] += 0.6 * X[:, :-1]
    return (X + rng.uniform(-2, 2, p)) * rng.uniform(0.2, 5, p), target(family, X[:, :2] @ [1.0, 0.6], rng)


def _efron(y, eta, w):
    """The loss less its least value, and its slope downhill."""
    (time, event), loss, slope = y.T, 0.0, w * y[:, 1]
    for moment in np.unique(time[(event == 1) & (w > 0)]):
        dying = (time == moment) & (event == 1) & (w > 0)
        d, total = dying.sum(), w[dying].sum()
        loss -= w[dying] @ eta[dying]
        for k in range(d):
            present = w * ((time >= moment) - dying * k / d)
            logs = np.log(present, out=np.full(len(w), -np.inf), where=present > 0) + eta
            loss += total / d * (logsumexp(logs) - np.log(total * (1 - k / d)))
            slope = slope - total / d * softmax(logs)
    return loss, slope


def loss_and_slope(options, y, eta, w):
    """Half the weighted sum of deviances, and its slope downhill in η, which is rows × outputs."""
    if options.family == "multinomial":
        chosen = np.eye(eta.shape[1])[y.astype(int)]
        return -w @ (chosen * log_softmax(eta, axis=1)).sum(axis=1), w[:, None] * (chosen - softmax(eta, axis=1))
    eta = np.where(w > 0, eta[:, 0], 0)
    if options.family == "cox":
        loss, slope = _efron(y, eta, w)
        return loss, slope[:, None]
    if options.family == "binomial":
        losses = np.logaddexp(0, eta) - y * eta + xlogy(y, y) + xlogy(1 - y, 1 - y)
        return w @ losses, (w * (y - expit(eta)))[:, None]
    mean, q = np.exp(eta), power(options)
    if q == 1:
        losses = xlogy(y, y) - y * eta - y + mean
    elif q == 2:
        losses = eta - np.log(y) + y / mean - 1
    else:
        losses = y ** (2 - q) / (1 - q) / (2 - q) - y * mean ** (1 - q) / (1 - q) + mean ** (2 - q) / (2 - q)
    return w @ losses, (w * (y - mean) * mean ** (1 - q))[:, None]


def etas(fit, X, offset=None):
    """Points × rows × outputs."""
    X = X.toarray() if sparse.issparse(X) else X
    path = fit.path.coefficients.toarray().reshape(len(fit.path.lambdas), -1, X.shape[1])
    linear = X.astype(np.longdouble) @ path.transpose(0, 2, 1) + fit.path.intercepts.reshape(len(path), 1, -1)
    return linear.astype(float) + (0 if offset is None else np.asarray(offset)[:, None])


def weights_of(options, n):
    w = np.ones(n) if options.weights is None else np.asarray(options.weights, float)
    return w / w.sum()


def worst_violation(X, y, options, fit):
    """Of the KKT conditions over the whole path, those of the intercepts included."""
    X = X.toarray() if sparse.issparse(X) else X
    (n, p), ratio, has_intercept = X.shape, fit.l1_ratio, options.fit_intercept and options.family != "cox"
    w = weights_of(options, n)
    given = options.penalty_factors, options.lower_bounds, options.upper_bounds
    factors, lower, upper = (
        np.full(p, usual) if own is None else own for own, usual in zip(given, (1, -np.inf, np.inf), strict=True)
    )
    lower = np.zeros(p) if options.positive else lower
    mean = w @ X.astype(np.longdouble) * (options.fit_intercept or options.family == "cox")
    centred = (X - mean).astype(float)
    spread = np.sqrt(w @ centred**2)
    live = spread > 1e-15 * np.abs(mean)
    scale, worst = np.where(live & options.standardize, spread, 1), 0.0
    empty = np.log(np.average(y, weights=w)) if options.family in ("poisson", "tweedie", "gamma") else 0
    slope = loss_and_slope(options, y, np.full((n, fit.path.intercepts[:1].size), empty), w)[1]
    floor = 1e-6 * np.abs(slope.T @ centred / scale).max()
    for lam, row, eta in zip(
        fit.path.lambdas, fit.path.coefficients.toarray(), etas(fit, X, options.offset), strict=True
    ):
        beta, slope = row.reshape(-1, p), loss_and_slope(options, y, eta, w)[1]
        assert ((lower <= beta) & (beta <= upper)).all()
        assert not beta[:, ~live].any()
        gradient = slope.T @ centred / scale - lam * (1 - ratio) * factors * scale * beta
        l1 = lam * ratio * factors
        rising = np.where(beta < upper, gradient - np.where(beta >= 0, l1, -l1), 0)
        falling = np.where(beta > lower, np.where(beta > 0, l1, -l1) - gradient, 0)
        level = np.abs(slope.sum(axis=0)).max() * (spread / scale).max() * has_intercept
        worst = max(worst, max(np.maximum(rising, falling)[:, live].max(initial=0), level) / max(lam, floor))
    return worst
