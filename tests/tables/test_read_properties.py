"""Seeded properties of the reader."""

import csv
import gzip
import io
import os
import random
import zipfile

import pandas as pd
import pytest
from scipy.io import savemat

import jaxbv

SEEDS = range(int(os.environ.get("JAXBV_READER_SEEDS", 60)))
NAMES = ["area", "Größe", "price (€)", "rooms, all", "a;b", "città", "x 1", 'the "best"', "weight"]
WORDS = ["Forlì", "New York", "Zürich", "a, b", "c; d", 'said "no"', "two\nlines", "NA", "Total knee", "x|y"]


def random_table(rng):
    rows = rng.randint(6, 30)
    makers = [
        lambda: rng.randint(-(10**6), 10**6) / 100,
        lambda: rng.randint(-5000, 5000),
        lambda: rng.randint(1, 9999) / 10**4,
        lambda: rng.choice(WORDS),
    ]
    chosen = [makers[0], *rng.choices(makers, k=rng.randint(1, 4))]
    rng.shuffle(chosen)
    names = rng.sample(NAMES, len(chosen))
    return {name: [make() for _ in range(rows)] for name, make in zip(names, chosen, strict=True)}


def in_a_random_dialect(table, rng):
    point, thousands = rng.choice([(".", ""), (".", ","), (",", ""), (",", "."), (",", " ")])
    negative = rng.choice(["-{}", "-{}", "({})", "{}-"])

    def written(value):
        if isinstance(value, str):
            return value
        digits = f"{abs(value):,}".translate({ord("."): point, ord(","): thousands})
        return negative.format(digits) if value < 0 else digits

    text = io.StringIO()
    quoting, ending = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), rng.choice(["\n", "\r\n"])
    writer = csv.writer(text, delimiter=rng.choice(",;\t|"), quoting=quoting, lineterminator=ending)
    writer.writerows(rng.choice([[], [["Survey of houses"], []]]))
    writer.writerow(table)
    writer.writerows([map(written, row) for row in zip(*table.values(), strict=True)])
    content = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return rng.choice([bytes, bytes, gzipped, zipped])(content)


def gzipped(content):
    return gzip.compress(content, mtime=0)


def zipped(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(zipfile.ZipInfo("data.csv"), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=pytest.mark.slow if seed >= 8 else ()) for seed in SEEDS])
def test_a_random_table_in_a_random_dialect_reads_back_equal(tmp_path, seed):
    rng = random.Random(seed)
    table = random_table(rng)
    (tmp_path / "data.csv").write_bytes(in_a_random_dialect(table, rng))
    assert jaxbv.read_table(tmp_path / "data.csv").to_dict("list") == table


def saved_as(kind, table, rng):
    frame, content = pd.DataFrame(table), io.BytesIO()
    numbers = frame.select_dtypes("number").to_numpy(float)
    if kind == "csv":
        return in_a_random_dialect(table, rng)
    if kind == "txt":
        header = "# name: X\n# type: matrix\n# rows: {}\n# columns: {}\n".format(*numbers.shape)
        return (header + "\n".join(" ".join(map(str, row)) for row in numbers)).encode()
    if kind == "mat":
        savemat(content, {"X": numbers, "y": numbers[:, 0]}, do_compression=True)
    else:
        {"xlsx": frame.to_excel, "parquet": frame.to_parquet}[kind](content, index=False)
    return content.getvalue()


def damaged(content, rng):
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(content) + 1)
        before, after, length = content[:at], content[at:], rng.randint(1, 40)
        content = rng.choice(
            [
                before,
                before + after[length:],
                before + rng.randbytes(1) + after[1:],
                before + rng.choice([b'"', b"\n", b",", b";", b"\0", b"1e999", b"\nTotal", b" "]) + after,
                before + after[:length] + after,
            ]
        )
    return content


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["csv", "txt", "xlsx", "parquet", "mat"])
def test_a_damaged_file_gives_a_table_or_a_value_error(tmp_path, kind):
    path = tmp_path / f"data.{kind}"
    for seed in SEEDS:
        rng = random.Random(seed)
        path.write_bytes(damaged(saved_as(kind, random_table(rng), rng), rng))
        try:
            frame = jaxbv.read_table(path)
        except ValueError as error:
            # One of the reader's own, which says what to do, and not one that escaped from a library.
            assert type(error) is ValueError and str(error).startswith(("The ", "Row ", "In the column")), seed
        else:
            assert frame.size > 0, seed
