"""Tables for notebooks. Users' text is escaped, and marked so that no dollar sign starts a formula."""

import html

import pandas as pd

MAX_ROWS = 30


def card(title: str, remark: str, *tables: pd.DataFrame) -> str:
    shown = "".join(_table(table) for table in tables)
    heading = f"<p><strong>{html.escape(title)}</strong> {html.escape(remark)}</p>"
    return f'<div class="tex2jax_ignore mathjax_ignore">{heading}{shown}</div>'


def _table(table: pd.DataFrame) -> str:
    rest = f"<p>and {len(table) - MAX_ROWS:,} more rows</p>" if len(table) > MAX_ROWS else ""
    return table.head(MAX_ROWS).map(spell_cell).to_html(max_cols=14, border=0) + rest


def spell_cell(value: object) -> str:
    if pd.isna(value) is True:  # pyright: ignore[reportArgumentType]
        return ""
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) < 1e15 and (value == round(value) or abs(value) >= 1e5) else f"{value:.5g}"
    # Long names often differ only at the end.
    return text if len(text := str(value)) <= 30 else f"{text[:14]}...{text[-13:]}"
