"""The command's arguments and help."""

import argparse
from typing import Any, NoReturn

from tabmill import __version__
from tabmill.core.display import without_secrets
from tabmill.kinds import Kind

DATA = "a CSV, Excel, Parquet or JSON file, a folder of parts, a database URL, or - for stdin"
MODEL = "a file that tabmill train wrote"
EXAMPLES = {
    "": """tabmill demo
tabmill train customers.csv --target Churn -o churn.tabmill
tabmill predict churn.tabmill new_customers.csv -o scored.csv""",
    "train": """tabmill train customers.csv --target Churn -o churn.tabmill --report churn.html
tabmill train loans.xlsx --target Risk --learners scorecard --protect Sex
tabmill train baskets.csv --target fraud --related items.csv:ID=basket_ID
tabmill train cash.csv --target cash --time date --entity atm --horizon 28""",
    "predict": """tabmill predict churn.tabmill new_customers.csv -o scored.xlsx --reasons 3
tabmill predict cash.tabmill --interval 0.9 --history last_week.csv""",
    "evaluate": "tabmill evaluate churn.tabmill this_year.csv --by month --check",
    "inspect": "tabmill inspect churn.tabmill --report churn.html",
    "export": """tabmill export risk.tabmill -o risk.sql --dialect duckdb --source applicants
tabmill export risk.tabmill -o risk.onnx""",
    "profile": "tabmill profile customers.csv --target Churn -o profile.html",
    "clean": "tabmill clean export.xlsx -o clean.csv",
    "serve": "tabmill serve churn.tabmill --port 8000",
    "demo": "tabmill demo",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {without_secrets(message)}. See {self.prog} --help.\n")


class GatherPairs(argparse.Action):
    """Gathers repeated COL=VALUE options into a dict."""

    def __call__(self, parser: Any, namespace: Any, text: Any, option: str | None = None) -> None:
        name, _, value = text.rpartition("=")
        if not name or not value:
            parser.error(f"{option} takes {self.metavar}, not {text!r}")
        setattr(namespace, self.dest, (getattr(namespace, self.dest) or {}) | {name: value})


def parser() -> Parser:
    summary = "From a messy table to a model whose score can be believed."
    main = Parser(prog="tabmill", **_described("", summary))
    main.add_argument("--version", action="version", version=f"tabmill {__version__}")
    commands = main.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for add in (_train, _predict, _evaluate, _inspect, _export, _profile, _clean, _serve, _demo):
        name, purpose = add.__name__.lstrip("_"), add.__doc__ or ""
        add(commands.add_parser(name, help=purpose, **_described(name, purpose)))
    return main


def _described(name: str, purpose: str) -> dict[str, Any]:
    return {
        "description": purpose,
        "epilog": "examples:\n  " + EXAMPLES[name].replace("\n", "\n  "),
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "allow_abbrev": False,
    }


def _option(group: Any, flags: str, metavar: str, purpose: str, **more: Any) -> None:
    group.add_argument(*flags.split(), metavar=metavar, help=purpose, **more)


def _switch(group: Any, flag: str, purpose: str) -> None:
    group.add_argument(flag, action="store_true", default=None, help=purpose)


def _reading(command: Parser, *, rules: bool = False) -> None:
    group = command.add_argument_group("reading")
    _option(group, "--sheet", "NAME", "the workbook's sheet")
    _option(group, "--header", "ROW", "the row of column names, from 1; 0 for none", type=int)
    _option(group, "--encoding", "NAME", "for text that is not UTF-8, such as cp1252")
    _option(group, "--query", "SQL", "the rows to read from a database")
    _option(group, "--table", "NAME", "the table to read from a database")
    if rules:
        _option(group, "--kind", "COL=KIND", ", ".join(Kind), action=GatherPairs)
        layouts = "a date layout such as %%d/%%m/%%Y, or a number's decimal mark"
        _option(group, "--format", "COL=FORMAT", layouts, action=GatherPairs)
    _option(command, "--threads", "N", "the most cores to use", type=int)


def _writing(command: Parser) -> None:
    group = command.add_argument_group("writing")
    where = "a .csv, .parquet or .xlsx file, or a database URL (default: CSV on stdout)"
    _option(group, "-o --output", "FILE", where)
    _option(group, "--output-table", "NAME", "the table to write in a database")
    choices = ("fail", "replace", "append")
    group.add_argument("--if-exists", choices=choices, default="fail", help="if that table exists")


def _threshold(command: Parser) -> None:
    _option(command, "--threshold", "P", "flag rows from this probability instead", type=float)


def _sides(command: Parser) -> None:
    _option(command, "--related", "FILE", "a related table; repeatable", action="append")
    _option(command, "--history", "FILE", "a forecaster's newer rows")


def _train(command: Parser) -> None:
    """Clean a table, find a model of one column, validate it and save it."""
    command.add_argument("data", metavar="DATA", help=DATA)
    _option(command, "--target", "COL", "the column to predict")
    _option(command, "-o --output", "MODEL", "where to save the model (default: named after DATA)")
    _option(command, "--report", "FILE", "also write the HTML report")
    _option(command, "--config", "FILE", "a TOML file of these options, and a recipe")
    _option(command, "--save-config", "FILE", "write the config that trains this model again")
    _switch(command, "--json", "print the summary as JSON")
    _switch(command, "--verbose", "list every repair, finding and candidate")
    _reading(command, rules=True)

    goal = command.add_argument_group("goal")
    _option(goal, "--task", "TASK", "binary, multiclass or regression (default: inferred)")
    _option(goal, "--metric", "NAME", "such as roc_auc, f1, log_loss, rmse, mae or smape")
    _option(goal, "--positive", "LABEL", "the class to detect")
    _option(goal, "--threshold", "P|METRIC", "a probability, or a metric to maximise")
    _option(goal, "--cost", "FP,FN", "the costs of a false positive and a false negative")
    _option(goal, "--keep", "COL", "use a column that would be set aside", action="append")
    _option(goal, "--drop", "COL", "do not use a column; repeatable", action="append")

    signed = command.add_argument_group("a model to sign")
    _option(signed, "--protect", "COL", "never use a column, and audit by it", action="append")
    way = "the only way that the prediction may move as a number rises"
    _option(signed, "--monotone", "COL=up|down", way, action=GatherPairs)
    _option(signed, "--notes", "TEXT", "your own account of the model, for its report")

    validation = command.add_argument_group("validation")
    _option(validation, "--folds", "K", "cross-validate on K folds", type=int)
    _option(validation, "--holdout", "SHARE", "validate on one share of the rows", type=float)
    _option(validation, "--test", "FILE|SHARE", "rows that only judge the final model")
    _option(validation, "--time", "COL", "validate forward in time")
    _option(validation, "--group", "COL", "keep rows with one value in one fold")
    _option(validation, "--weight", "COL", "how much each row counts")

    _option(validation, "--validation-output", "FILE", "write each row's validation prediction")

    more = command.add_argument_group("related tables and forecasts")
    _option(more, "--related", "FILE:KEY=KEY", "join a table; repeatable", action="append")
    _option(more, "--horizon", "N", "forecast N periods ahead; needs --time", type=int)
    _option(more, "--entity", "COL", "what each series belongs to", action="append")
    _option(more, "--known", "COL", "a column that is known ahead", action="append")
    _option(more, "--holidays", "REGION", "public holidays, such as US or GB-ENG")

    search = command.add_argument_group("search")
    _option(search, "--budget", "SECONDS", "the time to spend after reading", type=float)
    _option(search, "--learners", "NAMES", "all, or such as scorecard or additive", action="append")
    _switch(search, "--portable", "use only what tabmill export can write as SQL and ONNX")
    _option(search, "--like", "MODEL", "fit this model's members again, with no search")
    _option(search, "--balance", "METHOD", "weights, undersample, oversample or smote")
    _option(search, "--segment", "COL", "train a model for each value")
    _option(search, "--trials", "N", "tune the learners and the recipe jointly", type=int)
    _option(search, "--max-latency", "MICROSECONDS", "the time to score a record", type=float)
    _option(search, "--seed", "N", "for folds and learners (default: 0)", type=int)
    _option(search, "--scheduler", "ADDRESS", "run the search on a Dask cluster")
    _switch(search, "--resume", "go on from the finished trials of a run that was killed")


def _predict(command: Parser) -> None:
    """Score new rows with a saved model, or forecast the next periods."""
    command.add_argument("model", metavar="MODEL", help=MODEL)
    command.add_argument("data", metavar="DATA", nargs="?", help=DATA)
    _option(command, "--reasons", "N", "add each row's N main reasons", type=int, default=0)
    _switch(command, "--adverse", "give only the reasons that count against a row")
    _switch(command, "--model-id", "add the model's id to each row")
    _threshold(command)
    _option(command, "--interval", "P", "add bounds that hold a share P of outcomes", type=float)
    _option(command, "--scheduler", "ADDRESS", "score a folder's parts on a Dask cluster")
    _sides(command)
    _writing(command)
    _reading(command)


def _evaluate(command: Parser) -> None:
    """Measure a saved model on new rows: its scores, and its stability."""
    command.add_argument("model", metavar="MODEL", help=MODEL)
    command.add_argument("data", metavar="DATA", help=DATA)
    _switch(command, "--json", "print the scores as JSON")
    _option(command, "--by", "COL", "also score each level of a column, or each month")
    _option(command, "--against", "MODEL", "compare with a champion on the same rows")
    _option(command, "--report", "FILE", "also write an HTML page")
    _switch(command, "--check", "exit with 1 if the model has decayed")
    _threshold(command)
    _sides(command)
    _reading(command)


def _inspect(command: Parser) -> None:
    """Show what a saved model is, needs and holds."""
    command.add_argument("model", metavar="MODEL", help=MODEL)
    _switch(command, "--json", "print the summary as JSON")
    _option(command, "--report", "FILE", "write the HTML report")
    _option(command, "--save-config", "FILE", "write the config that trains this model again")


def _export(command: Parser) -> None:
    """Write a saved model as SQL, ONNX or a workbook, which score without Python."""
    command.add_argument("model", metavar="MODEL", help=MODEL)
    _option(command, "-o --output", "FILE", "a .sql, .onnx or .xlsx file", required=True)
    names = "postgres (default), duckdb, sqlite, bigquery, snowflake or sqlserver"
    _option(command, "--dialect", "NAME", names)
    _option(command, "--source", "TABLE", "the table that the SQL reads (default: source)")


def _profile(command: Parser) -> None:
    """Describe a table, problems first."""
    command.add_argument("data", metavar="DATA", help=DATA)
    _option(command, "--target", "COL", "show each column against this one")
    _option(command, "--against", "FILE", "show which columns shifted in this file")
    _option(command, "-o --output", "FILE", "write a .html or .json file")
    _switch(command, "--json", "print the facts as JSON")
    _reading(command, rules=True)


def _clean(command: Parser) -> None:
    """Write a table cleaned and typed, and list the repairs."""
    command.add_argument("data", metavar="DATA", help=DATA)
    _option(command, "--like", "MODEL", "read columns as this model does")
    _writing(command)
    _reading(command, rules=True)


def _serve(command: Parser) -> None:
    """Score records over HTTP."""
    command.add_argument("model", metavar="MODEL", help=MODEL)
    _option(command, "--port", "N", "default: 8000", type=int, default=8000)
    address = "default: 127.0.0.1; any other needs a token in TABMILL_TOKEN"
    _option(command, "--host", "ADDRESS", address, default="127.0.0.1")


def _demo(command: Parser) -> None:
    """Make a messy table of loans, train on it and score new applicants."""
    folder = "where to put the files (default: a new tabmill-demo)"
    command.add_argument("folder", metavar="FOLDER", nargs="?", help=folder)
