"""Workbooks as spreadsheets save them. A cell is a text, a number, a number with its format, or XML."""

import io
import zipfile
from xml.sax.saxutils import escape, quoteattr

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
OASIS = "urn:oasis:names:tc:opendocument:xmlns"


def zipped(parts):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as book:
        for name, text in parts.items():
            book.writestr(name, text)
    return content.getvalue()


def relationships(*links):
    listed = "".join(f'<Relationship Id="r{n}" Type="{LINKS}/{k}" Target="{t}"/>' for n, (k, t) in enumerate(links))
    return (
        f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{listed}</Relationships>'
    )


def excel(merged=(), **sheets):
    codes = []

    def cell(value):
        if isinstance(value, tuple):
            codes.append(value[1])
            return f'<c s="{len(codes)}"><v>{value[0]}</v></c>'
        if not isinstance(value, str):
            return f"<c><v>{value}</v></c>"
        text = f'<c t="inlineStr"><is><t xml:space="preserve">{escape(value)}</t></is></c>'
        return value if value.startswith("<c") else text

    parts = {}
    for name, rows in sheets.items():
        data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
        spans = "".join(f'<mergeCell ref="{cells}"/>' for cells in merged)
        data = f"<sheetData>{data}</sheetData><mergeCells>{spans}</mergeCells>"
        parts[f"xl/{name}.xml"] = f'<worksheet xmlns="{MAIN}">{data}</worksheet>'
    formats = "".join(f'<numFmt numFmtId="{n}" formatCode={quoteattr(code)}/>' for n, code in enumerate(codes, 164))
    styles = "".join(f'<xf numFmtId="{number}"/>' for number in (0, *range(164, 164 + len(codes))))
    listed = "".join(f'<sheet name="{name}" sheetId="{n + 1}" r:id="r{n}"/>' for n, name in enumerate(sheets))
    return zipped(
        parts
        | {
            "_rels/.rels": relationships(("officeDocument", "xl/workbook.xml")),
            "xl/_rels/workbook.xml.rels": relationships(*(("worksheet", f"{name}.xml") for name in sheets)),
            "xl/workbook.xml": f'<workbook xmlns="{MAIN}" xmlns:r="{LINKS}"><sheets>{listed}</sheets></workbook>',
            "xl/styles.xml": f"<styleSheet><numFmts>{formats}</numFmts><cellXfs>{styles}</cellXfs></styleSheet>",
        }
    )


def open_document(rows):
    """A number comes with what it shows. Like LibreOffice's, the sheet ends in a million empty rows."""

    def cell(value):
        if isinstance(value, str) and value.startswith("<table:"):
            return value
        kind, text = ('"string"', value) if isinstance(value, str) else (f'"float" office:value="{value[0]}"', value[1])
        return f"<table:table-cell office:value-type={kind}><text:p>{escape(text)}</text:p></table:table-cell>"

    empty = '<table:table-row table:number-rows-repeated="%d"><table:table-cell table:number-columns-repeated="1024"/></table:table-row>'  # noqa: E501
    data = empty % 2 + "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    spaces = " ".join(f'xmlns:{name}="{OASIS}:{name}:1.0"' for name in ("office", "table", "text"))
    table = f'<table:table table:name="S">{data}{empty % 1_048_000}</table:table>'
    body = f"<office:body><office:spreadsheet>{table}</office:spreadsheet></office:body>"
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": f'<manifest:manifest xmlns:manifest="{OASIS}:manifest:1.0"/>',
            "content.xml": f"<office:document-content {spaces}>{body}</office:document-content>",
        }
    )
