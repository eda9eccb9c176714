//! Record batches and arrays, to and from tables and columns.

use std::sync::Arc;

use woodhen::{
    Categorical, Column, Dataset, ErrorKind, Kind, Levels, Matrix, Notation, io::Csv, ndarray::array,
};
use woodhen_arrow::{
    Arrow, ColumnKind,
    arrow::{array::*, compute::cast, datatypes::*},
    check_field, from_array, from_batch, from_batches, to_array, to_batch, to_field,
};

use crate::{assert_same, is_single, message, mixed};

fn batch(array: impl Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable([("x", Arc::new(array) as ArrayRef, true)]).unwrap()
}

/// The column, which a batch and a lone array must agree on.
fn column(array: impl Array + 'static) -> Column {
    let batch = batch(array);
    let cells = from_batch(&batch).unwrap().column("x").unwrap();
    assert_eq!(from_array(batch.schema().field(0), batch.column(0)).unwrap(), cells);
    cells
}

fn casted(array: &dyn Array, data_type: DataType) -> ArrayRef {
    cast(array, &data_type).unwrap()
}

fn from_csv(cells: &[&str]) -> Dataset {
    Csv::new()
        .header(true)
        .delimiter(b';')
        .read_from(format!("x\n{}\n", cells.join("\n")).as_bytes())
        .unwrap()
}

fn dictionary(keys: &[Option<i8>], values: &[Option<&str>]) -> DictionaryArray<Int8Type> {
    DictionaryArray::new(keys.iter().collect(), Arc::new(StringArray::from(values.to_vec())))
}

#[test]
fn every_numeric_type_gives_its_numbers_from_a_slice() {
    use DataType::*;
    let cell = |row: i32| (row % 7 != 3).then_some(row % 100);
    let whole = Int32Array::from_iter((0..700).map(cell));
    let expected = Column::numeric((67..660).map(|row| cell(row).map(f64::from)));
    let integers = [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64];
    let decimals = [Decimal32(9, 2), Decimal64(18, 0), Decimal128(38, 18), Decimal256(70, 40)];
    for data_type in integers.into_iter().chain(decimals).chain([Float16, Float32, Float64]) {
        let array = casted(&whole, data_type.clone()).slice(67, 593);
        assert_eq!(column(array.clone()), expected, "{data_type}");
        assert_eq!(is_single(&from_batch(&batch(array)).unwrap(), 0), matches!(data_type, Float16 | Float32));
    }
    assert_eq!(column(NullArray::new(2)), Column::numeric([None, None]));
}

#[test]
fn decimals_round_as_their_digits_do() {
    let cells = [
        "0.100000000000000000",
        "-19.990000000000000000",
        "123456789012.345678901234567891",
        "0.000000000000000007",
    ];
    let array = casted(&StringArray::from(cells.to_vec()), DataType::Decimal128(38, 18));
    assert_eq!(column(array), Column::numeric(cells.map(|cell| cell.parse::<f64>().unwrap())));
    let hundreds = Decimal128Array::from(vec![12]).with_precision_and_scale(5, -2).unwrap();
    assert_eq!(column(hundreds), Column::numeric([1200.0]));
}

#[test]
fn long_integers_are_never_rounded_unasked() {
    let ids = batch(Int64Array::from(vec![Some(1 << 60), None, Some((1 << 53) + 1)]));
    let complaint = message(from_batch(&ids));
    assert!(complaint.starts_with("column \"x\": 9007199254740993 has more digits"), "{complaint}");
    assert!(from_batch(&batch(UInt64Array::from(vec![u64::MAX]))).is_err());
    assert_eq!(
        from_batch(&ids.slice(0, 2)).unwrap().column(0).unwrap(),
        Column::numeric([Some(2_f64.powi(60)), None])
    );

    let read = |kind| Arrow::new().kind("x", kind).read_batch(&ids).unwrap().column(0).unwrap();
    let spelled = from_csv(&["1152921504606846976", "NA", "9007199254740993"]);
    assert_eq!(read(ColumnKind::Categorical), spelled.column(0).unwrap());
    assert_eq!(read(ColumnKind::Numeric).get(2), 2_f64.powi(53).into());
    assert_same(&Arrow::new().for_inputs(&woodhen::Schema::of(&spelled)).read_batch(&ids).unwrap(), &spelled);
}

#[test]
fn dates_and_booleans_are_as_in_a_csv_file() {
    use TimeUnit::*;
    let fractions =
        [(Second, ""), (Millisecond, ".123"), (Microsecond, ".123457"), (Nanosecond, ".123456789")];
    for (unit, fraction) in fractions {
        let cells = ["2021-04-03T10:20:30", "1969-12-31T23:59:58", "1901-01-01T00:00:07"]
            .map(|at| format!("{at}{fraction}"));
        let expected = from_csv(&cells.each_ref().map(String::as_str));
        assert_eq!(expected.notation(0).unwrap(), Notation::Date);
        let naive = casted(&StringArray::from(cells.to_vec()), DataType::Timestamp(unit, None));
        for zone in [None, Some("+12:00".into()), Some("Pacific/Auckland".into())] {
            let array = casted(&casted(&naive, DataType::Int64), DataType::Timestamp(unit, zone));
            assert_same(&from_batch(&batch(array)).unwrap(), &expected);
        }
    }
    let days = ["2021-04-03", "1969-12-31", "9999-12-31"];
    let texts = StringArray::from(days.to_vec());
    for data_type in [DataType::Date32, DataType::Date64] {
        assert_same(&from_batch(&batch(casted(&texts, data_type))).unwrap(), &from_csv(&days));
    }
    assert_same(&Arrow::new().kind(0, ColumnKind::Date).read_batch(&batch(texts)).unwrap(), &from_csv(&days));

    let flags = BooleanArray::from(vec![Some(true), None, Some(false)]);
    assert_same(&from_batch(&batch(flags.clone())).unwrap(), &from_csv(&["true", "NA", "false"]));
    assert_eq!(column(flags.slice(0, 1)).kind(), column(flags).kind());
    assert_eq!(column(DurationMillisecondArray::from(vec![-1500])), Column::numeric([-1.5]));
    assert_eq!(column(Time64NanosecondArray::from(vec![250_000_000])), Column::numeric([0.25]));
}

#[test]
fn strings_are_categories_whatever_they_hold() {
    let cells = [Some("10"), Some("9"), None, Some("10")];
    for data_type in [DataType::Utf8, DataType::LargeUtf8, DataType::Utf8View] {
        let array = casted(&StringArray::from(cells.to_vec()), data_type);
        assert_eq!(column(array.clone()), Column::categorical(cells));
        let read = |kind| Arrow::new().kind("x", kind).read_batch(&batch(array.clone()));
        assert_eq!(
            read(ColumnKind::Text).unwrap().column(0).unwrap(),
            Column::Text(cells.into_iter().collect())
        );
        assert_eq!(read(ColumnKind::Numeric).unwrap().column(0).unwrap().get(1), 9.0.into());
        assert!(message(read(ColumnKind::Boolean)).contains("\"9\" is not among"));
    }
    let accents = StringArray::from(vec!["cafe\u{301}", "café", "NA", ""]);
    assert_eq!(column(accents), Column::categorical(["café", "café", "NA", ""]));
}

#[test]
fn a_dictionary_may_hold_null_unused_and_repeated_values() {
    let values = [Some("b"), None, Some("unused"), Some("a"), Some("b")];
    let array = dictionary(&[Some(2), Some(0), Some(1), None, Some(4), Some(3)], &values).slice(1, 5);
    let cells = [Some("b"), None, None, Some("b"), Some("a")];
    assert_eq!(column(array.clone()), Column::categorical(cells));
    let ordered = Field::new("x", array.data_type().clone(), true).with_dict_is_ordered(true);
    assert_eq!(from_array(&ordered, &array).unwrap(), Column::ordinal(cells, ["b", "unused", "a"]).unwrap());
    let texts = Arrow::new().kind(0, ColumnKind::Text).read_batch(&batch(array)).unwrap();
    assert_eq!(texts.column(0).unwrap(), Column::Text(cells.into_iter().collect()));

    assert_eq!(column(dictionary(&[None], &[])), Column::categorical([None::<&str>]));
    let numbers =
        DictionaryArray::new(UInt64Array::from(vec![0, 1]), Arc::new(Float64Array::from(vec![10.0, 2.5])));
    assert_eq!(column(numbers), Column::categorical([10.0, 2.5]));
}

#[test]
fn batches_unite_their_categories_and_must_agree_on_an_order() {
    let batches =
        |lists: [&[Option<&str>]; 2]| lists.map(|values| batch(dictionary(&[Some(1), Some(0)], values)));
    let (low, high, mid) = (Some("low"), Some("high"), Some("mid"));
    let agreeing = batches([&[low, high], &[low, mid, high]]);
    let (schema, cells) = (agreeing[0].schema(), [high, low, mid, low]);
    assert_eq!(from_batches(&schema, &agreeing).unwrap().column(0).unwrap(), Column::categorical(cells));

    let ordered = Schema::new(vec![schema.field(0).clone().with_dict_is_ordered(true)]);
    let ranks = Column::ordinal(cells, ["low", "mid", "high"]).unwrap();
    assert_eq!(from_batches(&ordered, &agreeing).unwrap().column(0).unwrap(), ranks);
    assert!(message(from_batches(&ordered, &batches([&[low, high], &[high, low]]))).contains("ordered as"));

    let none = from_batches(&schema, &[]).unwrap();
    assert_eq!((none.n_rows(), none.kind(0).unwrap()), (0, Kind::Categorical(Levels::new([""; 0]).unwrap())));
    assert!(
        message(from_batches(&schema, &[batch(Int8Array::from(vec![1]))])).contains("the cells are Int8")
    );
}

#[test]
fn names_are_made_distinct_as_in_a_csv_file() {
    let cells = |number| Arc::new(Int8Array::from(vec![number])) as ArrayRef;
    let data =
        from_batch(&RecordBatch::try_from_iter([("a", cells(1)), ("a", cells(2)), ("", cells(3))]).unwrap());
    assert_same(&data.unwrap(), &Csv::new().read_from("a,a,\n1,2,3\n".as_bytes()).unwrap());
}

#[test]
fn nested_and_binary_types_are_refused_by_name() {
    let item = || Field::new("item", DataType::Int8, false);
    let fields = [
        (Field::new_list("x", item(), true), "lists"),
        (Field::new_struct("x", vec![item()], true), "structs"),
        (Field::new_map("x", "entries", item(), item(), false, true), "maps"),
        (Field::new("x", DataType::Binary, true), "binary"),
        (Field::new_dictionary("x", DataType::Int8, DataType::BinaryView, true), "binary"),
        (Field::new("x", DataType::Interval(IntervalUnit::DayTime), true), "Interval"),
    ];
    for (field, what) in fields {
        let error = check_field(&field).unwrap_err();
        assert_eq!((error.kind(), error.column()), (ErrorKind::Unsupported, Some("x")));
        assert!(error.message().contains(what), "{error}");
        assert_eq!(message(from_batch(&batch(new_null_array(field.data_type(), 1)))), error.to_string());
    }
}

#[test]
fn a_table_survives_whole_and_in_slices() {
    for (seed, n_rows, width) in [(0, 0, 1), (1, 1, 3), (2, 700, 8), (3, 257, 21)] {
        let data = mixed(seed, n_rows, width);
        let batch = to_batch(&data).unwrap();
        assert_same(&from_batch(&batch).unwrap(), &data);
        let slices =
            [batch.slice(0, n_rows / 3), batch.slice(0, 0), batch.slice(n_rows / 3, n_rows - n_rows / 3)];
        assert_same(&from_batches(&batch.schema(), &slices).unwrap(), &data);
        let flat = Arrow::new().roles(false).read_batch(&batch).unwrap();
        assert_eq!(flat.names().to_vec()[data.n_columns()..], ["class", "weight_2", "group", "name"]);
    }
    let unnamed = Dataset::from(array![[1.0_f32, 2.0], [3.0, f32::NAN]]);
    assert_same(&from_batch(&to_batch(&unnamed).unwrap()).unwrap(), &unnamed);
}

#[test]
fn numeric_features_come_as_one_shared_matrix() {
    let data = Dataset::from(array![[1.0, 2.0], [3.0, 4.0]]).with_target_values([5.0, 6.0]).unwrap();
    let read = from_batch(&to_batch(&data).unwrap()).unwrap();
    let address = |matrix: &Matrix| match matrix {
        Matrix::Dense(cells) => {
            woodhen_kernels::with_floats!(cells.values(), values => values.as_ptr().addr())
        }
        Matrix::Sparse(_) => panic!("the matrix is sparse"),
    };
    let (first, second) = (read.matrix().unwrap(), read.matrix().unwrap());
    assert_eq!(address(&first), address(&second));
}

#[test]
fn sparse_data_becomes_dense_within_the_budget() {
    let sparse = Dataset::from_csr(3, vec![0, 1, 3], vec![2, 0, 1], vec![5.0, f64::NAN, 7.0]).unwrap();
    assert_same(&from_batch(&to_batch(&sparse).unwrap()).unwrap(), &sparse);
    let huge = Dataset::from_csr(1 << 20, vec![0; 1025], Vec::new(), Vec::new()).unwrap();
    assert!(message(to_batch(&huge)).contains("8.0 GiB"));
}

#[test]
fn a_column_survives_with_its_field() {
    let declared = Categorical::new(vec![1, Categorical::MISSING], Levels::new(["z", "a"]).unwrap()).unwrap();
    let categories = [declared.clone(), declared.ordered(true)].map(Column::Categorical);
    for cells in categories.into_iter().chain([Column::numeric([None, Some(1.5)]), Column::text(["", "a b"])])
    {
        let array = to_array(&cells);
        assert_eq!(array.null_count(), cells.n_missing());
        assert_eq!(from_array(&to_field("x", &cells), &array).unwrap(), cells);
    }
}
