use woodhen_core::{Column, Dataset, Transformer, TransformerModel, Value, ndarray::array};
use woodhen_preprocess::{ImputeModel, Prepare, ScalerModel};

#[test]
fn only_numeric_columns_are_scaled_and_no_gap_is_left() {
    let table = |mass: [Option<f64>; 2], island: [Option<&str>; 2], size: [&str; 2]| {
        let size = Column::ordinal(size, ["S", "M", "L", "XL"]).unwrap();
        Dataset::from_columns([
            ("island", Column::categorical(island)),
            ("mass", Column::numeric(mass)),
            ("size", size),
        ])
    };
    let train = table([Some(10.0), Some(30.0)], [Some("Dream"), Some("Biscoe")], ["L", "S"]).unwrap();
    let model = Prepare::new().fit(&train).unwrap();
    assert_eq!(model.step::<ImputeModel>().unwrap().fill("mass").unwrap(), Value::Number(20.0));
    assert_eq!(model.step::<ScalerModel>().unwrap().scale("mass").unwrap(), 10.0);

    let ready =
        model.transform(&table([None, Some(50.0)], [None, Some("Torgersen")], ["XL", "M"]).unwrap()).unwrap();
    assert_eq!(ready.names(), ["island=Biscoe", "island=Dream", "mass", "size"]);
    assert_eq!(ready.to_array().unwrap(), array![[1.0, 0.0, 0.0, 3.0], [0.0, 0.0, 3.0, 1.0]]);
}

#[test]
fn free_text_becomes_terms_that_are_not_centred() {
    let data = Dataset::from_columns([("remark", Column::text(["Fine", "Plump"]))]).unwrap();
    let ready = Prepare::new().fit_transform(&data).unwrap();
    assert_eq!(ready.names(), ["remark:fine", "remark:plump"]);
    assert_eq!(ready.to_array().unwrap(), array![[1.0, 0.0], [0.0, 1.0]]);
}
