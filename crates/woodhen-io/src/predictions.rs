//! A model's answers as a table that can be written.

use woodhen_core::{
    Assignments, Categorical, Classification, Column, Dataset, Features, Labels, Probabilities, Result,
};

/// What a model returns for some rows.
pub trait Predictions {
    /// Named columns with a cell for each row.
    fn named_columns(&self) -> Result<Vec<(String, Column)>>;

    /// A table of these answers, whose rows are named as those of `rows` are.
    ///
    /// ```
    /// use woodhen_core::{Dataset, Labels};
    /// use woodhen_io::{CsvWriter, Predictions};
    ///
    /// let birds = Dataset::from_rows([[3750.0], [5200.0]])?.with_row_names(["N1", "N2"])?;
    /// let mut text = Vec::new();
    /// CsvWriter::new().write_to(&mut text, &Labels::from_names(["Adelie", "Gentoo"])?.to_table(&birds)?)?;
    /// assert_eq!(text, b"name,label\nN1,Adelie\nN2,Gentoo\n");
    /// # Ok::<(), woodhen_core::Error>(())
    /// ```
    fn to_table(&self, rows: &Dataset) -> Result<Dataset> {
        let mut features = Features::new();
        for (name, cells) in self.named_columns()? {
            features.push(name, cells);
        }
        let table = Dataset::new(rows.n_rows(), features)?;
        match rows.row_names() {
            Some(names) => table.with_row_names(names.iter().map(Option::unwrap_or_default)),
            None => Ok(table),
        }
    }
}

/// One column, `label`.
impl Predictions for Labels {
    fn named_columns(&self) -> Result<Vec<(String, Column)>> {
        let cells = Categorical::new(self.indices().to_vec(), self.levels().clone())?;
        Ok(vec![("label".to_owned(), Column::Categorical(cells))])
    }
}

/// A column for each class, such as `p(Adelie)`.
impl Predictions for Probabilities {
    fn named_columns(&self) -> Result<Vec<(String, Column)>> {
        let column = |(at, class)| (format!("p({class})"), Column::Numeric(self.column(at).to_vec()));
        Ok(self.classes().iter().enumerate().map(column).collect())
    }
}

/// The label, and then the probabilities.
impl Predictions for Classification {
    fn named_columns(&self) -> Result<Vec<(String, Column)>> {
        Ok([self.labels().named_columns()?, self.probabilities().named_columns()?].concat())
    }
}

/// One column, `prediction`.
impl Predictions for Vec<f64> {
    fn named_columns(&self) -> Result<Vec<(String, Column)>> {
        Ok(vec![("prediction".to_owned(), Column::Numeric(self.clone()))])
    }
}

/// One column, `cluster`, which is missing for noise.
impl Predictions for Assignments {
    fn named_columns(&self) -> Result<Vec<(String, Column)>> {
        Ok(vec![("cluster".to_owned(), Column::categorical(self.iter()))])
    }
}
