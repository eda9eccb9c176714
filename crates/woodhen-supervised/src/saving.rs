//! Saving a model as its own fields, which are checked whenever they are read back.

/// Implements `Model`, `Loadable` and serde's traits for a type that derives those with `remote = "Self"`,
/// and has the fields `inputs` and `notes` and the method `is_consistent`.
macro_rules! saved_whole {
    ($model:ty, $role:ident, $tag:literal) => {
        impl woodhen_core::Model for $model {
            fn inputs(&self) -> &woodhen_core::Schema {
                &self.inputs
            }

            fn own_notes(&self) -> Vec<woodhen_core::Note> {
                self.notes.clone()
            }

            fn saved(&self) -> Result<woodhen_core::Saved> {
                woodhen_core::Saved::new($tag, self)
            }
        }

        impl serde::Serialize for $model {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                <$model>::serialize(self, serializer)
            }
        }

        impl<'de> serde::Deserialize<'de> for $model {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let fault =
                    || serde::de::Error::custom("the parameters do not fit the columns and the target");
                Some(<$model>::deserialize(deserializer)?).filter(Self::is_consistent).ok_or_else(fault)
            }
        }

        impl woodhen_core::Loadable for $model {
            const TAG: &'static str = $tag;

            fn load(
                saved: &woodhen_core::Saved,
                _: &woodhen_core::Registry,
            ) -> Result<woodhen_core::AnyModel> {
                saved.state::<Self>().map(woodhen_core::AnyModel::$role)
            }
        }
    };
}
pub(crate) use saved_whole;
