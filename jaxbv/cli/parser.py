"""The command's options and help."""

import argparse
from typing import Any

from jaxbv import __version__

MOST_LISTED = 100_000
EXAMPLES = {
    "demo": ("jaxbv demo", "jaxbv demo ex5data1.mat --out figures"),
    "diagnose": (
        "jaxbv diagnose houses.xlsx --target price --report report.html",
        "jaxbv diagnose visits.csv --target outcome --groups patient --degree 2 --lam 1",
        "jaxbv diagnose sales.csv --time date --forecast 5000 --predict next_month.csv",
        "jaxbv diagnose houses.csv --target price --log-target --exclude agent --save houses.jaxbv",
    ),
    "predict": (
        "jaxbv predict houses.jaxbv new.csv",
        "jaxbv predict houses.jaxbv new.xlsx --predictions prices.csv",
    ),
    "sweep": (
        "jaxbv sweep cars.csv --target mpg --features horsepower --degrees 1-10 --lams 0 --cv loo",
        "jaxbv sweep houses.csv --lams 0,0.1,1,10 --sizes 0.25,0.5,1.0 --metrics rmse,r2 --out results",
    ),
    "check-gradient": (
        "jaxbv check-gradient ex5data1.mat",
        "jaxbv check-gradient data.csv --gradient mine.py:gradient",
        "jaxbv check-gradient data.csv --cost mine.py:cost",
    ),
}


def degrees(text: str) -> list[int]:
    values: list[int] = []
    for part in text.split(","):
        low, _, high = part.strip().partition("-")
        if not (low.isdecimal() and (high or low).isdecimal()) or not 0 <= int(high or low) - int(low) < MOST_LISTED:
            raise argparse.ArgumentTypeError(f"{text!r} is no list of degrees, such as 1-8 or 1,2,4")
        values += range(int(low), int(high or low) + 1)
    return values


def numbers(text: str) -> list[int | float]:
    try:
        return [int(part) if part.strip().isdecimal() else float(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is no list of numbers, such as 0,0.1,1") from None


def folds(text: str) -> int | str:
    if text.lower() != "loo" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number of folds nor loo")
    return int(text) if text.isdecimal() else "loo"


def _reading(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        help="CSV, TSV, whitespace table, xlsx, xls, Parquet, Stata, SAS or MATLAB file, also in gzip or zip",
    )
    add = parser.add_argument_group("columns").add_argument
    add("--target", metavar="COL", help="the column to predict (default: the last)")
    add("--features", metavar="A,B", help="the inputs (default: all but identifiers)")
    add("--exclude", metavar="A,B", help="columns that are no inputs")
    add("--categories", metavar="A,B", help="columns whose values are labels, even if they are numbers")
    add("--log-target", action="store_true", help="fit the target's logarithm; predictions are in its own units")
    add(
        "--missing",
        choices=("fill", "drop"),
        help="what to do with gaps in the inputs (default: drop their rows if those are under 5%%, or else fill)",
    )
    add(
        "--na-values",
        metavar="V,W",
        help="the numbers or words that mean missing, or none (default: codes such as -999 are found)",
    )
    add(
        "--loss",
        default="auto",
        choices=("auto", "squared", "logistic", "poisson", "huber"),
        help="auto: logistic for text, 0/1 and -1/1. poisson is for counts. Only sweep takes huber",
    )
    _settling(parser)


def _settling(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("only where the file is ambiguous").add_argument
    add("--sheet", metavar="NAME", help="the workbook's sheet")
    add("--header", metavar="ROW", type=int, help="the row that names the columns, or 0 for none")
    add("--separator", metavar="CHAR", help="one character, tab or space")
    add("--decimal", metavar="point|comma", help="the decimal mark")
    add("--encoding", metavar="NAME", help="such as cp1251 or shift_jis")


def _validating(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--family",
        choices=("polynomial", "spline", "kernel"),
        default="polynomial",
        help="the kind of model. A spline or kernel has no degree (default: polynomial)",
    )
    parser.add_argument(
        "--l1-ratio",
        metavar="R",
        type=float,
        default=0.0,
        help="the penalty's L1 share: 0 is ridge, 1 the lasso, and between them the elastic net (default: 0)",
    )
    add = parser.add_argument_group("columns with a job of their own").add_argument
    add("--text", metavar="A,B", help="free text, to be taken as words (default: columns of sentences)")
    add("--exposure", metavar="COL", help="what each row's count is over, such as years. It means Poisson loss")
    add("--weights", metavar="COL", help="a weight for each row; 2 counts as the row twice")
    add = parser.add_argument_group("validation").add_argument
    add("--cv", metavar="5|loo", type=folds, help="folds, or leave-one-out (default: 5)")
    add("--repeats", metavar="N", type=int, default=1, help="repeat with fresh folds")
    add(
        "--groups",
        metavar="A,B",
        help="keep rows that agree in these columns on one side of every split, or none (default: a panel's unit, or "
        "an id that repeats)",
    )
    add(
        "--time",
        metavar="COL",
        help="order the rows by this column, keep each date whole, and never train on the future; or none "
        "(default: a column of times, if the rows are a series)",
    )
    add("--ordered", action="store_true", help="the same, for rows that are already in time order")
    add(
        "--metrics",
        metavar="A,B",
        help="rmse, mse, mae, r2, correlation; accuracy, auc, average_precision, brier, log_loss",
    )
    add("--seed", metavar="N", type=int, default=0)
    add(
        "--convention",
        choices=("standard", "course"),
        default="standard",
        help="course: scale as the course's Octave code does",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object and nothing else")


def with_codes_attached(arguments: list[str]) -> list[str]:
    """argparse would take the value in `--na-values -999,-200` for an option."""
    attached: list[str] = []
    for argument in arguments:
        if attached[-1:] == ["--na-values"] and not argument.startswith("--"):
            attached[-1] += f"={argument}"
        else:
            attached.append(argument)
    return attached


def build() -> argparse.ArgumentParser:
    def described(examples: Any, description: str) -> dict[str, Any]:
        epilog = "examples:\n  " + "\n  ".join(examples)
        return {"description": description, "epilog": epilog, "formatter_class": argparse.RawDescriptionHelpFormatter}

    first = [examples[0] for examples in EXAMPLES.values()]
    parser = argparse.ArgumentParser(
        "jaxbv", **described(first, "Is my error bias or variance, and what should I do next?")
    )
    parser.add_argument("--version", action="version", version=f"jaxbv {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, **described(EXAMPLES[name], f"{summary[0].upper()}{summary[1:]}.")
        )

    add = command("demo", "walk through the course's bias and variance exercise").add_argument
    add("file", nargs="?", metavar="ex5data1.mat", help="the course's data (default: generated data like it)")
    add("--out", metavar="DIR", default="jaxbv-demo", help="the folder for the figures (default: jaxbv-demo)")

    diagnose = command("diagnose", "say whether a model has high bias or high variance, and what would help")
    add = diagnose.add_argument
    add("--degree", metavar="N", type=int, help="of the model to diagnose (default: 1, a straight line)")
    add(
        "--lam",
        metavar="LAMBDA",
        type=float,
        help="its regularisation (default: 0, 1 for classes, 3 for a spline, a kernel, text or many categories)",
    )
    add("--extra", metavar="A,B", help="hold these columns back, and measure what adding them gains")
    add(
        "--forecast",
        metavar="ROWS",
        type=int,
        help="forecast the error at this many rows (default: four times as many)",
    )
    add("--report", metavar="FILE.html", help="write a self-contained report")
    add("--rows", metavar="FILE.csv", help="write the file's rows with their predictions, the most surprising first")
    add("--predict", metavar="NEW_FILE", help="write the best model's predictions for this file's rows")
    add(
        "--predictions",
        metavar="FILE.csv",
        help="where to write them (default: beside NEW_FILE, as NAME-predictions.csv)",
    )
    add("--save", metavar="MODEL", help="write the best model to this file, for `jaxbv predict`")
    add(
        "--keep-rare",
        action="store_true",
        help="also save the values that under three rows have, in a column of over 60. They can give away targets",
    )

    predict = command("predict", "apply a saved model to the rows of a file")
    add = predict.add_argument
    add("model", metavar="MODEL", help="from `jaxbv diagnose --save`, or from Model.save in Python")
    add("file", metavar="FILE", help="the rows, in any kind of file that diagnose reads")
    add("--predictions", metavar="FILE.csv", help="where to write (default: beside FILE, as NAME-predictions.csv)")
    _settling(predict)

    sweep = command("sweep", "cross-validate a grid of degrees, lambdas and training sizes")
    add = sweep.add_argument
    add("--degrees", metavar="1-8", type=degrees, help="of a polynomial (default: chosen to suit the data)")
    add("--lams", metavar="0,0.1,1", type=numbers, help="default: chosen to suit the data")
    add("--sizes", metavar="50,100", type=numbers, help="rows, or fractions such as 0.5,1.0 (default: all)")
    add("--out", metavar="DIR", help="write every cell to DIR/sweep.csv, and the curves as PNG files")

    check = command("check-gradient", "compare autodiff, a hand-derived gradient and finite differences")
    add = check.add_argument
    add(
        "--gradient", metavar="FILE.py:FUNCTION", help="your own gradient(theta, X1, y, lam); X1 has the column of ones"
    )
    add("--cost", metavar="FILE.py:FUNCTION", help="your own cost(theta, X1, y, lam), alone or beside --gradient")
    add("--theta", metavar="1,1", type=numbers, help="where to check, the intercept first")
    add("--lam", metavar="LAMBDA", type=float, default=1.0, help="default: 1")

    for reader in (diagnose, sweep, check):
        _reading(reader)
    for validator in (diagnose, sweep):
        _validating(validator)
    return parser
