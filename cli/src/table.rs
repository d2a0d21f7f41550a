//! Aligned tables.

use comfy_table::{Table, presets};

/// In columns, as kubectl prints them. Without rows it is empty.
pub fn table(
    header: impl IntoIterator<Item: ToString>,
    rows: impl Iterator<Item: IntoIterator<Item: ToString>>,
) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(Vec::from_iter(header))
        .add_rows(rows.map(Vec::from_iter));
    for column in table.column_iter_mut() {
        column.set_padding((0, 3));
    }
    if table.is_empty() { String::new() } else { table.trim_fmt() }
}
