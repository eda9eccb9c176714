//! Single cells, labels and references to columns, as users write them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One cell: what a scorer takes, and what [`Column::get`](crate::Column::get) gives.
///
/// Numbers, text and `Option`s of either convert into it. NaN is missing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// No value.
    Missing,
    /// A number.
    Number(f64),
    /// A category's name, or free text.
    Text(&'a str),
}

impl From<f64> for Value<'_> {
    #[inline]
    fn from(number: f64) -> Self {
        if number.is_nan() { Self::Missing } else { Self::Number(number) }
    }
}

macro_rules! value_from_number {
    ($($number:ty),*) => {$(
        impl From<$number> for Value<'_> {
                        #[inline]
            fn from(number: $number) -> Self {
                f64::from(number).into()
            }
        }
    )*};
}
value_from_number!(f32, i32, u32);

impl From<bool> for Value<'_> {
    fn from(flag: bool) -> Self {
        Self::Text(if flag { "true" } else { "false" })
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a String> for Value<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(text)
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Missing, Into::into)
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => f.write_str("?"),
            // Adding zero turns -0 into 0.
            Self::Number(number) => (number + 0.0).fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// What tells one [`Label`] from another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LabelKey<'a> {
    /// An integer, kept whole however long it is.
    Whole(i128),
    /// Anything else.
    Value(Value<'a>),
}

/// Something that names a class, category or group: text, a number, a boolean, or an `Option` of one.
pub trait Label {
    /// What tells this label from others.
    fn key(&self) -> LabelKey<'_>;
}

macro_rules! impl_label {
    ($($label:ty),* => |$this:ident| $key:expr) => {$(
        impl Label for $label {
            #[inline]
            fn key(&self) -> LabelKey<'_> {
                let $this = self;
                $key
            }
        }
    )*};
}
impl_label!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize => |this| LabelKey::Whole(*this as i128));
impl_label!(f32, f64, bool => |this| LabelKey::Value(Value::from(*this)));
impl_label!(Value<'_> => |this| LabelKey::Value(*this));
impl_label!(str, String, std::borrow::Cow<'_, str> => |this| LabelKey::Value(Value::Text(this)));

impl<T: Label + ?Sized> Label for &T {
    fn key(&self) -> LabelKey<'_> {
        T::key(self)
    }
}

impl<T: Label> Label for Option<T> {
    fn key(&self) -> LabelKey<'_> {
        self.as_ref().map_or(LabelKey::Value(Value::Missing), T::key)
    }
}

/// A numeric cell or target: a float, an integer that `f64` holds exactly, or an `Option<f64>`.
pub trait Quantity: Sized {
    /// The number, or NaN if it is missing.
    fn number(self) -> f64;

    /// The number of each of `cells`.
    #[doc(hidden)]
    fn numbers(cells: impl Iterator<Item = Self>) -> Vec<f64> {
        cells.map(Self::number).collect()
    }
}

impl Quantity for f64 {
    #[inline]
    fn number(self) -> f64 {
        self
    }

    // Unlike a map, this takes over a vector without reading it.
    fn numbers(cells: impl Iterator<Item = Self>) -> Vec<f64> {
        cells.collect()
    }
}

macro_rules! impl_quantity {
    ($($quantity:ty),*) => {$(
        impl Quantity for $quantity {
            #[inline]
            fn number(self) -> f64 {
                self.into()
            }
        }
    )*};
}
impl_quantity!(f32, u8, u16, u32, i8, i16, i32);

impl<T: Quantity + Copy> Quantity for &T {
    fn number(self) -> f64 {
        T::number(*self)
    }
}

impl Quantity for Option<f64> {
    #[inline]
    fn number(self) -> f64 {
        self.unwrap_or(f64::NAN)
    }
}

/// A column's name, or its position counting from 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ColumnRef {
    /// The column with this name.
    Name(String),
    /// The column at this position.
    Index(usize),
}

impl From<usize> for ColumnRef {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

impl From<String> for ColumnRef {
    fn from(name: String) -> Self {
        Self::Name(name)
    }
}

impl<S: AsRef<str> + ?Sized> From<&S> for ColumnRef {
    fn from(name: &S) -> Self {
        Self::Name(name.as_ref().to_owned())
    }
}
