"""What kind of file this is. Its first bytes say so, not its name."""

import re
from typing import Literal

from strategic_usage.core.errors import InputError
from strategic_usage.data.files.file import File
from strategic_usage.data.files.packed import open_zip

Format = Literal["text", "workbook", "parquet", "zip", "gzip", "bzip2", "xz"]

_READ: dict[Format, bytes] = {
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh\d(1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\0",
    "workbook": rb"\xd0\xcf\x11\xe0",
    "parquet": rb"PAR1(?![\t\r\n -~]{4})",
}
_SAVE = "save it as xlsx or CSV"
_NOT_READ = {
    f"in a format of Excel from before 1995: open it in Excel and {_SAVE}": (
        rb"\x09[\x00\x02\x04\x08][\x04\x06\x08\x10]\x00"
    ),
    f"a web page or XML, as some exports named .xls are: open it in Excel and {_SAVE}": (
        rb"(?i)(\xef\xbb\xbf)?\s*(<(\?xml|!doctype|html|table|meta|style|head)[\s>]|mime-version:)"
    ),
    f"an SPSS file: {_SAVE}": rb"\$FL[23]@",
    f"a SAS file: {_SAVE}": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    f"a Stata file: {_SAVE}": rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\x00",
    "an Arrow or Feather file: save it as Parquet or CSV": rb"ARROW1\0\0",
    "an SQLite database: save the table as CSV": rb"SQLite format 3\0",
    "a PDF document: export the table from its source as xlsx or CSV": rb"%PDF-\d",
    "a tar, 7z, RAR or Zstandard archive: unpack it first": (
        rb"(?s).{257}ustar( {2})?\0|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd"
    ),
}
_SIGNATURE_BYTES = 512
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def format_of(file: File) -> Format:
    """A format that is known and not read is refused, with the way on."""
    start = file.data[:_SIGNATURE_BYTES]
    for what, signature in _NOT_READ.items():
        if re.match(signature, start):
            raise InputError(f"{file.name} is {what}.")
    for kind, signature in _READ.items():
        if re.match(signature, start):
            return "workbook" if kind == "zip" and _holds_workbook(file) else kind
    return "text"


def _holds_workbook(file: File) -> bool:
    with open_zip(file) as archive:
        return any(name.replace("\\", "/").lower() in _WORKBOOK_PARTS for name in archive.namelist())
