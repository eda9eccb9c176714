use std::fs;

use woodhen_core::{Classification, Column, Dataset, Error, ErrorKind, Levels, Probabilities};
use woodhen_io::{CsvWriter, Predictions, datasets};

use crate::{read, shown, written};

#[test]
fn formulas_stay_text_and_read_back_unchanged() {
    let cells = ["=1+1", "+ve", "-", "@sum", " =a", "\t=b", "'=c", "-1", "it's"];
    let data = Dataset::from_columns([("=name", Column::text(cells))]).unwrap();
    let text = written(|out| CsvWriter::new().write_to(out, &data));
    assert_eq!(
        text,
        "\"'=name\"\n\"'=1+1\"\n\"'+ve\"\n\"'-\"\n\"'@sum\"\n\"' =a\"\n\"'\t=b\"\n\"''=c\"\n-1\nit's\n"
    );
    assert_eq!(shown(&read(&text)), shown(&data));
    assert!(
        written(|out| CsvWriter::new().guard_formulas(false).write_to(out, &data)).contains("\n\"=1+1\"\n")
    );
}

#[test]
fn every_role_gets_a_column_of_its_own() {
    let data = read("y,name,when\na,NA,2021-04-03 10:30\nb,\"NA\",2021-04-04\n").with_target("y").unwrap();
    let data = data
        .with_row_names(["r1", "r2"])
        .unwrap()
        .with_weights([1.0, 0.5])
        .unwrap()
        .with_groups([7, 8])
        .unwrap();
    assert_eq!(
        written(|out| CsvWriter::new().delimiter(b';').write_to(out, &data)),
        "name_2;name;when;weight;group;y\nr1;;2021-04-03T10:30:00;1;7;a\nr2;\"NA\";2021-04-04T00:00:00;0.5;8;b\n"
    );
}

#[test]
fn sparse_zeros_and_rows_of_missing_cells_are_written_out() {
    let write = |data: &Dataset| written(|out| CsvWriter::new().header(false).write_to(out, data));
    assert_eq!(write(&read("1 2:5\n0 1:1 3:2\n")), "0,5,0,1\n1,0,2,0\n");
    assert_eq!(write(&Dataset::from_rows([[f64::NAN; 2]]).unwrap()), "NA,NA\n");
}

#[test]
fn predictions_are_written_with_row_names_and_probabilities() {
    let rows = Dataset::from_rows([[1.0], [2.0]]).unwrap().with_row_names(["a", "=b"]).unwrap();
    let odds =
        Probabilities::from_rows(Levels::new(["no", "yes"]).unwrap(), vec![0.75, 0.25, 0.0, 1.0]).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.csv");
    woodhen_io::write_predictions(&path, &rows, &Classification::new(odds)).unwrap();
    assert_eq!(
        fs::read_to_string(&path).unwrap(),
        "name,label,p(no),p(yes)\na,no,0.75,0.25\n\"'=b\",yes,0,1\n"
    );
    assert!(vec![1.0].to_table(&rows).is_err());
}

#[test]
fn the_name_of_a_file_chooses_its_format() {
    let (folder, penguins) = (tempfile::tempdir().unwrap(), datasets::penguins());
    for name in ["p.csv", "p.TSV", "p.arff", "p.csv.gz", "p.arff.gz"] {
        let path = folder.path().join(name);
        woodhen_io::write(&path, &penguins).unwrap();
        let again = woodhen_io::read(&path).unwrap().with_target("species").unwrap();
        assert_eq!((shown(&again), again.target()), (shown(&penguins), penguins.target()), "{name}");
    }
    assert_eq!(
        woodhen_io::write(folder.path().join("p.xlsx"), &penguins).unwrap_err().kind(),
        ErrorKind::Unsupported
    );
}

#[test]
fn batches_share_one_header_and_a_failure_keeps_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let (path, writer) = (folder.path().join("out.csv"), CsvWriter::new());
    writer.write_batches(&path, [Ok(read("a\n1\n")), Ok(read("a\n2\n"))]).unwrap();
    assert!(writer.write_batches(&path, [Ok(read("a\n3\n")), Err(Error::data("no"))]).is_err());
    assert!(writer.write_batches(&path, [Ok(read("a\n3\n")), Ok(read("b\n4\n"))]).is_err());
    assert_eq!(fs::read_to_string(&path).unwrap(), "a\n1\n2\n");
}

#[test]
fn any_mix_of_cells_is_spelled_as_each_would_be_alone() {
    let numbers = ["0.1", "", "-12", "1e+300", "123456789.5", "0.30000000000000004", "1e-7", "0"];
    let long = "a category that is too long to be kept ready";
    let rows = (0..5_000).map(|row| {
        let [a, b] = [row % 8, row / 8 % 8].map(|at| numbers[at]);
        format!("{a},2021-04-0{},{b},id{row},{}\n", row % 9 + 1, ["\"x, y\"", "", long][row % 3])
    });
    let text = "a,day,b,id,kind\n".to_owned() + &rows.collect::<String>();
    assert_eq!(written(|out| CsvWriter::new().write_to(out, &read(&text))), text);
}

#[test]
fn a_sparse_date_that_is_not_stored_is_still_a_date() {
    let arff = "@relation r\n@attribute d date \"yyyy-MM-dd\"\n@attribute x numeric\n@attribute y numeric\n@data\n{0 2020-01-02,1 1}\n{1 2}\n";
    let data = woodhen_io::Arff::new().read_from(arff.as_bytes()).unwrap();
    assert!(data.is_sparse());
    assert_eq!(
        written(|out| CsvWriter::new().write_to(out, &data)),
        "d,x,y\n2020-01-02,1,0\n1970-01-01,2,0\n"
    );
}
