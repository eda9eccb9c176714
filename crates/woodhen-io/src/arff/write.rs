//! Writing ARFF as Weka reads it.

use std::io::Write;

use woodhen_core::{Dataset, Error, Kind, Result, Value};

use super::tokens::push_value;
use crate::{
    date::{self, Precision},
    number, output,
};

pub(super) fn write(out: &mut dyn Write, relation: &str, data: &Dataset) -> Result<()> {
    let table = output::flattened(data, false)?;
    if table.n_columns() == 0 {
        return Err(Error::data("the data has no columns to write"));
    }
    // Weka keeps dates to the millisecond.
    let mut dates = output::date_columns(&table)?;
    dates.iter_mut().flatten().for_each(|precision| *precision = Precision::Milliseconds.min(*precision));
    out.write_all(header(relation, &table, &dates)?.as_bytes())?;
    let sparse = table.is_sparse();
    output::write_rows(out, &table, if sparse { 64 } else { table.n_columns() }, |chunk, row, out| {
        out.extend(sparse.then_some('{'));
        let start = out.len();
        chunk.cells(row, |column, cell| {
            if sparse && cell == Value::Number(0.0) {
                return Ok(());
            }
            out.extend((out.len() > start).then_some(','));
            if sparse {
                out.extend([itoa::Buffer::new().format(column), " "]);
            }
            match (cell, dates[column]) {
                (Value::Missing, _) => out.push('?'),
                (Value::Text(text), _) => push_value(out, text),
                (Value::Number(cell), Some(precision)) => {
                    date::write(out, cell, precision)
                        .map_err(|error| error.in_column(table.names().get(column)))?;
                }
                (Value::Number(f64::INFINITY), _) => out.push_str("Infinity"),
                (Value::Number(f64::NEG_INFINITY), _) => out.push_str("-Infinity"),
                (Value::Number(cell), _) => number::write(out, cell),
            }
            Ok(())
        })?;
        out.extend(sparse.then_some('}'));
        if let Some(weight) = data.weights().map(|weights| weights[row]).filter(|&weight| weight != 1.0) {
            out.push_str(",{");
            number::write(out, weight);
            out.push('}');
        }
        out.push('\n');
        Ok(())
    })?;
    Ok(out.flush()?)
}

fn header(relation: &str, table: &Dataset, dates: &[Option<Precision>]) -> Result<String> {
    let mut out = "@relation ".to_owned();
    push_value(&mut out, relation);
    out.push_str("\n\n");
    for (column, name) in table.names().iter().enumerate() {
        out.push_str("@attribute ");
        push_value(&mut out, &name);
        match (table.kind(column)?, dates[column]) {
            (Kind::Categorical(levels) | Kind::Ordinal(levels), _) => {
                out.push_str(" {");
                for (at, level) in levels.iter().enumerate() {
                    out.extend((at > 0).then_some(','));
                    push_value(&mut out, level);
                }
                out.push('}');
            }
            (Kind::Text, _) => out.push_str(" string"),
            (_, None) => out.push_str(" numeric"),
            (_, Some(Precision::Days)) => out.push_str(" date yyyy-MM-dd"),
            (_, Some(Precision::Seconds)) => out.push_str(" date \"yyyy-MM-dd'T'HH:mm:ss\""),
            (_, Some(_)) => out.push_str(" date \"yyyy-MM-dd'T'HH:mm:ss.SSS\""),
        }
        out.push('\n');
    }
    Ok(out + "\n@data\n")
}
