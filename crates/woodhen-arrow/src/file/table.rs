//! The parts of a table under one plan, read whole or in batches.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field, Schema};
use rayon::prelude::*;
use woodhen::{Dataset, Error, ErrorKind, Monitor, Result, Task};

use super::{Parquet, is_worth_sharing, part::Part, scan::Scan};
use crate::{
    assemble::Piece,
    field::{Reading, fits},
    plan::{Plan, Planned, names_of},
};

/// A table may take this many bytes, plus [`UNPACKED_RATIO`] for each byte of its files. Runs of one value
/// pack far tighter than text does.
const UNPACKED_BYTES: u64 = 256 << 20;
const UNPACKED_RATIO: u64 = 2_000;

pub(super) struct Table {
    pub parts: Vec<Part>,
    /// The columns of all the parts.
    pub schema: Schema,
    pub plan: Plan,
    /// For each part, the field of each planned column.
    pub fields: Vec<Vec<usize>>,
    /// The part and the position there of each row group that has rows.
    pub groups: Vec<(usize, usize)>,
    pub limit: u64,
    pub monitor: Monitor,
}

impl Table {
    pub fn new(settings: &Parquet, parts: Vec<Part>) -> Result<Self> {
        let schema = united(&parts);
        let plan = Plan::new(&settings.arrow, &schema)?;
        let fields =
            parts.iter().map(|part| fields_in(part, &plan, &schema).map_err(|error| part.blame(error)));
        let filled = |at: usize| {
            let sizes = parts[at].sizes.iter().enumerate();
            sizes.filter(|(_, size)| **size > 0).map(move |(group, _)| (at, group))
        };
        let packed: u64 = parts.iter().map(|part| part.location.size()).sum();
        let mut table = Self {
            fields: fields.collect::<Result<_>>()?,
            groups: (0..parts.len()).flat_map(filled).collect(),
            limit: settings
                .max_unpacked
                .unwrap_or(packed.saturating_mul(UNPACKED_RATIO).saturating_add(UNPACKED_BYTES)),
            monitor: settings.monitor.clone().unwrap_or_default(),
            parts,
            schema,
            plan,
        };
        let together = if table.is_large() { 1 } else { usize::MAX };
        let readings: Vec<Result<_>> = (0..table.plan.columns.len())
            .into_par_iter()
            .with_min_len(together)
            .map(|at| table.survey(at))
            .collect();
        for (at, reading) in readings.into_iter().enumerate() {
            let column = &mut table.plan.columns[at];
            column.reading = reading.map_err(|error| error.in_column(&column.name))?;
            if column.reading == Reading::Text {
                table
                    .parts
                    .iter_mut()
                    .zip(&table.fields)
                    .for_each(|(part, fields)| part.decode_as_text(fields[at]));
            }
        }
        Ok(table)
    }

    fn sizes(&self) -> Vec<usize> {
        self.groups.iter().map(|&(part, group)| self.parts[part].sizes[group]).collect()
    }

    fn n_rows(&self) -> usize {
        self.sizes().into_iter().fold(0, usize::saturating_add)
    }

    fn is_large(&self) -> bool {
        is_worth_sharing(self.n_rows(), self.plan.columns.len())
    }

    fn scan(&self, (part, group): (usize, usize)) -> Result<Scan> {
        self.monitor.check()?;
        Scan::new(&self.parts[part], group, &self.fields[part], self.limit)
    }

    pub fn read(&self) -> Result<Dataset> {
        self.check_room(self.n_rows())?;
        let task = self.monitor.task("reading", self.n_rows());
        let assemble = || {
            self.plan.assemble(&self.sizes(), |run, sink| {
                let mut fill = || {
                    let mut scan = self.scan(self.groups[run])?;
                    while let Some(piece) = scan.next_piece()? {
                        sink.push(&piece)?;
                        task.advance(piece.n_rows)?;
                    }
                    Ok(())
                };
                fill().map_err(|error| self.parts[self.groups[run].0].blame(error))
            })
        };
        // Entering the pool once makes each piece cheap to share out.
        let data = if self.is_large() { rayon::scope(|_| assemble()) } else { assemble() };
        Ok(data?.with_monitor(self.monitor.clone()))
    }

    fn check_room(&self, n_rows: usize) -> Result<()> {
        let bytes = n_rows.saturating_mul(8 * self.plan.columns.len().max(1));
        let problem = match bytes as u64 > self.limit {
            true => format!("over the limit of {}; raise `max_unpacked`,", self.limit),
            false if std::hint::black_box(Vec::<u8>::new()).try_reserve_exact(bytes).is_ok() => return Ok(()),
            false => "which the system refuses;".to_owned(),
        };
        let message =
            format!("the table would take {bytes} bytes, {problem} choose `columns` or read in `batches`");
        Err(Error::new(ErrorKind::Limit, message))
    }

    pub fn batches(self, size: usize) -> impl Iterator<Item = Result<Dataset>> + Send {
        let task = self.monitor.task("reading", self.n_rows());
        let mut cursor = Cursor { table: self, task, started: 0, scan: None, spare: None };
        std::iter::from_fn(move || rayon::scope(|_| cursor.next_batch(size)).transpose())
    }
}

/// How far the batches have come.
struct Cursor {
    table: Table,
    task: Task,
    /// How many row groups have been opened.
    started: usize,
    scan: Option<Scan>,
    /// The rows that did not fit in the last batch.
    spare: Option<Piece>,
}

impl Cursor {
    fn next_batch(&mut self, size: usize) -> Result<Option<Dataset>> {
        let (mut pieces, mut wanted) = (Vec::new(), size);
        while wanted > 0 {
            let piece = self.next_piece();
            let blame = |error| self.table.parts[self.table.groups[self.started - 1].0].blame(error);
            let Some(mut piece) = piece.map_err(blame)? else { break };
            if piece.n_rows > wanted {
                let slice = |first, n_rows| Piece {
                    arrays: piece.arrays.iter().map(|array| array.slice(first, n_rows)).collect(),
                    n_rows,
                };
                (self.spare, piece) = (Some(slice(wanted, piece.n_rows - wanted)), slice(0, wanted));
            }
            self.task.advance(piece.n_rows)?;
            wanted -= piece.n_rows;
            pieces.push(piece);
        }
        let batch = (wanted < size).then(|| self.table.plan.join(&pieces)).transpose()?;
        Ok(batch.map(|batch| batch.with_monitor(self.table.monitor.clone())))
    }

    fn next_piece(&mut self) -> Result<Option<Piece>> {
        while self.spare.is_none() {
            match (&mut self.scan, self.table.groups.get(self.started)) {
                (Some(scan), _) => {
                    self.spare = scan.next_piece()?;
                    self.scan.take_if(|_| self.spare.is_none());
                }
                (None, Some(&group)) => {
                    self.started += 1;
                    self.scan = Some(self.table.scan(group)?);
                }
                (None, None) => break,
            }
        }
        Ok(self.spare.take())
    }
}

/// Every column that any part has. A column that is empty in one part takes its type from another, and so
/// does one of `f32` from one of wider numbers.
fn united(parts: &[Part]) -> Schema {
    let (mut fields, mut positions) = (Vec::<Field>::new(), HashMap::new());
    for part in parts {
        for (name, field) in names_of(&part.schema).into_iter().zip(part.schema.fields()) {
            let renamed = || (**field).clone().with_name(&name);
            let at = *positions.entry(name.clone()).or_insert(fields.len());
            match fields.get_mut(at) {
                None => fields.push(renamed()),
                Some(known) if is_narrower(known.data_type(), field.data_type()) => *known = renamed(),
                Some(_) => {}
            }
        }
    }
    Schema::new_with_metadata(fields, parts[0].schema.metadata().clone())
}

fn is_narrower(known: &DataType, other: &DataType) -> bool {
    known.is_null() || !other.is_null() && !fits(other, known) && fits(known, other)
}

/// Where a part has each planned column.
fn fields_in(part: &Part, plan: &Plan, schema: &Schema) -> Result<Vec<usize>> {
    let positions: HashMap<String, usize> = names_of(&part.schema).into_iter().zip(0..).collect();
    let find = |column: &Planned| {
        let refuse = |problem: String| {
            Error::new(
                ErrorKind::Columns,
                format!("{problem}; write the parts alike, or choose other `columns`"),
            )
            .in_column(&column.name)
        };
        let at = *positions.get(&column.name).ok_or_else(|| refuse("only other parts have this".into()))?;
        let (here, there) = (part.schema.field(at).data_type(), schema.field(column.source).data_type());
        match fits(here, there) {
            true => Ok(at),
            false => Err(refuse(format!("this is {here} here but {there} in another part"))),
        }
    };
    plan.columns.iter().map(find).collect()
}
