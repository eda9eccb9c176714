use std::fs;

use woodhen_core::*;

use crate::{assert_fails, steps::*};

fn registry() -> Registry {
    Registry::new().register::<AddModel>()
}

fn bytes() -> Vec<u8> {
    Pipeline::new(add(1.0)).then(add(2.0).on([1])).fit(&table()).unwrap().to_bytes().unwrap()
}

#[test]
fn every_float_comes_back_with_the_same_bits() {
    for amount in [f64::NEG_INFINITY, -0.0, f64::MIN_POSITIVE / 2.0, f64::from_bits(0x7ff8_0000_0000_0123)] {
        let bytes = add(amount).fit(&table()).unwrap().to_bytes().unwrap();
        let loaded = registry().load_bytes(&bytes).unwrap().into_transformer().unwrap();
        assert_eq!(loaded.downcast_ref::<AddModel>().unwrap().amount.to_bits(), amount.to_bits());
    }
}

#[test]
fn every_truncation_and_flipped_bit_is_refused() {
    let bytes = bytes();
    assert!(registry().load_bytes(&bytes).is_ok());
    for at in 1..bytes.len() {
        assert_fails(registry().load_bytes(&bytes[..at]), "cut short");
        let mut flipped = bytes.clone();
        flipped[at] ^= 1 << (at % 8);
        assert_eq!(registry().load_bytes(&flipped).unwrap_err().kind(), ErrorKind::ModelFile);
    }
}

#[test]
fn other_files_are_refused_with_the_cure() {
    let mut newer = bytes();
    newer[12] += 1;
    assert_fails(
        registry().load_bytes(&newer),
        "has format 2, but this release reads up to 1; upgrade woodhen",
    );
    assert_fails(registry().load_bytes(b"a,b\n1,2\n"), "not a woodhen model file");
    assert_fails(
        Registry::new().load_bytes(&bytes()),
        "unknown step, \"test.add\"; add its type with `Loader::register`",
    );
    assert_fails(
        registry().load_bytes(&bytes()).unwrap().into_classifier(),
        "holds a transformer, not a classifier",
    );
    assert_fails(registry().load("absent.woodhen"), "absent.woodhen: ");
}

#[test]
fn a_failed_save_leaves_the_old_file_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.woodhen");
    add(1.0).fit(&table()).unwrap().save(&path).unwrap();
    let old = fs::read(&path).unwrap();
    let unsaveable = Pipeline::new(add(1.0)).then(Repeat("a")).fit(&table()).unwrap();
    assert_fails(unsaveable.save(&path), "RepeatModel` cannot be saved");
    assert_fails(
        write_atomically(&path, |file| {
            Ok(file.write_all(&[0; 1 << 20]).and(Err(std::io::Error::other("full")))?)
        }),
        "full",
    );
    assert_eq!((fs::read(&path).unwrap(), fs::read_dir(folder.path()).unwrap().count()), (old, 1));
}

#[cfg(unix)]
#[test]
fn saving_keeps_permissions_and_follows_links() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let [plain, model, link] = ["plain", "model", "link"].map(|name| folder.path().join(name));
    let mode = |path: &std::path::Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    fs::write(&plain, "").unwrap();
    add(1.0).fit(&table()).unwrap().save(&model).unwrap();
    assert_eq!(mode(&model), mode(&plain));
    fs::set_permissions(&model, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&model, &link).unwrap();
    add(2.0).fit(&table()).unwrap().save(&link).unwrap();
    assert_eq!(
        (registry().load(&model).unwrap().to_string(), mode(&model), link.is_symlink()),
        ("Add 2".into(), 0o640, true)
    );
}

#[test]
fn nesting_past_the_limit_is_refused_when_saving() {
    let nested = (0..40).fold(add(1.0).boxed(), |step, _| Pipeline::new(step).boxed());
    assert_eq!(nested.fit(&table()).unwrap().to_bytes().unwrap_err().kind(), ErrorKind::Limit);
}
