"""Curves and interactions beside gradient boosting: error on held-out rows, and the time of a cross-validated fit."""

import argparse
import time
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_score

from benchmarks.families import warm_time
from benchmarks.markdown import duration, print_header, print_row
from service import train

NUMBERS = {  # name: the file, its target, and the columns that are no features
    "concrete": ("concrete.csv", "compressive_strength", []),
    "diamonds": ("diamonds.parquet", "price", []),
    "California": ("california_housing.csv", "median_house_value", []),
    "Hitters": ("Hitters.csv", "Salary", []),
    "wine": ("winequality-red.csv", "quality", []),
    "Ames": ("AmesHousing.txt", "SalePrice", ["Order", "PID"]),
    "diabetes": ("diabetes.csv", "target", []),
}
CLASSES = {"churn": ("churn.csv", "churn", []), "default": ("default.csv", "default", [])}
OTHERS = {
    "bikes": ("bike_day.csv", "cnt", ["instant", "dteday", "casual", "registered"]),
    "energy": ("ENB2012_data.xlsx", "Y1", ["Y2"]),
    "crime": ("communities_with_header.csv", "ViolentCrimesPerPop", ["communityname", "fold"]),
    "students": ("student-mat.csv", "G3", []),
}
TERMS = {"curves": True, "interactions": True}


def load(path: Path, target: str, excluded: list[str]) -> pl.DataFrame:
    if path.suffix in (".parquet", ".xlsx"):
        frame = (pl.read_parquet if path.suffix == ".parquet" else pl.read_excel)(path)
    else:
        separator = max("\t;,", key=path.read_text().partition("\n")[0].count)
        frame = pl.read_csv(path, separator=separator, null_values=["NA", "?"], infer_schema_length=None)
    return frame.drop(excluded).drop_nulls(target).with_columns(pl.col(pl.String).cast(pl.Categorical))


def compare(frame: pl.DataFrame, target: str, has_classes: bool, seed: int) -> tuple[list[float], str]:
    """The mean error of the plain lasso, of terms and of boosting over five folds; and the terms that were kept."""
    X, y = frame.drop(target).to_pandas(), frame[target].to_numpy()
    errors, sizes = [], []
    for training, tested in KFold(5, shuffle=True, random_state=seed).split(X):
        models = [train(frame[training], target=target, **options) for options in ({}, TERMS)]
        predictions = [model.predict_in_full(frame[tested])["predictions"] for model in models]
        trees = boosting(has_classes).fit(X.iloc[training], y[training])
        predictions.append(trees.predict_proba(X.iloc[tested])[:, 1] if has_classes else trees.predict(X.iloc[tested]))
        errors.append([(log_loss if has_classes else root_mean_squared_error)(y[tested], own) for own in predictions])
        sizes.append([len(models[1].coefficients), len(models[1].feature_names)])
    return np.mean(errors, axis=0).tolist(), "{:.0f} of {:.0f}".format(*np.mean(sizes, axis=0))


def boosting(has_classes: bool):
    return (HistGradientBoostingClassifier if has_classes else HistGradientBoostingRegressor)(random_state=0)


def race(frame: pl.DataFrame, target: str, has_classes: bool) -> tuple[float, float]:
    """One whole fit with terms, and a 10-fold cross-validation of boosting."""
    X, y, start = frame.drop(target).to_pandas(), frame[target].to_numpy(), time.perf_counter()
    cross_val_score(boosting(has_classes), X, y, cv=KFold(10, shuffle=True, random_state=0))
    peer = time.perf_counter() - start
    return warm_time(lambda: train(frame, target=target, **TERMS)), peer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the directory of the real data sets")
    parser.add_argument("--seed", type=int, default=0, help="for the held-out rows")
    arguments = parser.parse_args()
    for title, sets in (("RMSE", NUMBERS), ("log loss", CLASSES), ("RMSE", OTHERS)):
        print_header(f"{title}, against boosting's", "plain", "with terms", "features kept", "fit", "boosting", "speed")
        ratios = []
        for name, (file, target, excluded) in sets.items():
            frame = load(arguments.data / file, target, excluded)
            (*errors, trees), size = compare(frame, target, sets is CLASSES, arguments.seed)
            ours, peer = race(frame, target, sets is CLASSES)
            ratios.append(np.divide(errors, trees))
            times = duration(ours), duration(peer), f"{peer / ours:.1f}x"
            print_row(name, *map("{:.3f}".format, ratios[-1]), size, *times)
        print_row("geometric mean", *map("{:.3f}".format, np.exp(np.log(ratios).mean(axis=0))), *[""] * 4)
    print_header("riboflavin", "plain", "with stability", "multiple")
    content = (arguments.data / "riboflavin.csv").read_bytes()
    plain, stable = (warm_time(lambda on=on: train(content, target="y", stability=on)) for on in (False, True))
    print_row("from the file", duration(plain), duration(stable), f"{stable / plain:.1f}x")


if __name__ == "__main__":
    main()
