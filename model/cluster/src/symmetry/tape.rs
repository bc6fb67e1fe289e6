//! Writes a value as bytes, and may change some of its numbers and texts on the way.
//!
//! Serde's derives visit every field, so a field that a handler gains is renamed with no more code.
//! The format is postcard's, and postcard reads it back.

use postcard::Error;
use serde::de::DeserializeOwned;
use serde::ser::{self, Serialize};

pub(crate) trait Rewrite {
    /// What the number in a newtype of this name becomes.
    fn number(&self, type_name: &str, number: u64) -> u64;
    /// What a text becomes, if it changes.
    fn text(&self, text: &str) -> Option<String>;
}

const SURVIVES: &str = "the model's values survive serde";

pub(crate) fn written(value: &impl Serialize, rewrite: Option<&dyn Rewrite>) -> Vec<u8> {
    let mut tape = Writer { bytes: Vec::with_capacity(1024), rewrite };
    value.serialize(&mut tape).expect(SURVIVES);
    tape.bytes
}

pub(crate) fn read<T: DeserializeOwned>(bytes: &[u8]) -> T {
    postcard::from_bytes(bytes).expect(SURVIVES)
}

type Result<T = ()> = std::result::Result<T, Error>;

struct Writer<'a> {
    bytes: Vec<u8>,
    rewrite: Option<&'a dyn Rewrite>,
}

impl Writer<'_> {
    /// A length, the number of a variant, or another. Nearly all take one byte.
    #[inline(never)]
    fn number(&mut self, number: u64) -> Result<&mut Self> {
        if number >= 0x80 {
            return self.put(number);
        }
        self.bytes.push(number as u8);
        Ok(self)
    }

    /// Any scalar. Inlined, it would slow every build.
    #[inline(never)]
    fn put(&mut self, plain: impl Serialize) -> Result<&mut Self> {
        postcard::to_io(&plain, &mut self.bytes)?;
        Ok(self)
    }

    /// If all that was written from `start` on is one number, gives it its new value.
    #[inline(never)]
    fn renumber(&mut self, type_name: &str, start: usize) -> Result {
        if let Some(rewrite) = self.rewrite
            && let Ok((old, [])) = postcard::take_from_bytes(&self.bytes[start..])
            && let new = rewrite.number(type_name, old)
            && new != old
        {
            self.bytes.truncate(start);
            self.number(new)?;
        }
        Ok(())
    }
}

macro_rules! write_scalars {
    ($($method:ident $type:ty),*) => {$(
        fn $method(self, scalar: $type) -> Result {
            self.put(scalar).map(drop)
        }
    )*};
}

impl ser::Serializer for &mut Writer<'_> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeMap = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    write_scalars!(serialize_char char, serialize_bytes &[u8], serialize_u8 u8, serialize_u16 u16);
    write_scalars!(serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64);
    write_scalars!(serialize_f32 f32, serialize_f64 f64);

    fn is_human_readable(&self) -> bool {
        false
    }

    fn serialize_bool(self, flag: bool) -> Result {
        self.serialize_u64(flag.into())
    }

    fn serialize_u32(self, number: u32) -> Result {
        self.serialize_u64(number.into())
    }

    fn serialize_u64(self, number: u64) -> Result {
        self.number(number).map(drop)
    }

    fn serialize_str(self, text: &str) -> Result {
        let new = self.rewrite.and_then(|it| it.text(text));
        let text = new.as_deref().unwrap_or(text);
        self.number(text.len() as u64)?.bytes.extend_from_slice(text.as_bytes());
        Ok(())
    }

    fn serialize_none(self) -> Result {
        self.serialize_bool(false)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        value.serialize(self.number(1)?)
    }

    fn serialize_unit(self) -> Result {
        Ok(())
    }

    fn serialize_unit_struct(self, _: &str) -> Result {
        Ok(())
    }

    fn serialize_unit_variant(self, _: &str, variant: u32, _: &str) -> Result {
        self.serialize_u32(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &str, value: &T) -> Result {
        let start = self.bytes.len();
        value.serialize(&mut *self)?;
        self.renumber(name, start)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        variant: u32,
        _: &str,
        value: &T,
    ) -> Result {
        value.serialize(self.number(variant.into())?)
    }

    fn serialize_seq(self, length: Option<usize>) -> Result<Self> {
        self.number(length.ok_or(Error::SerializeSeqLengthUnknown)? as u64)
    }

    fn serialize_map(self, length: Option<usize>) -> Result<Self> {
        self.serialize_seq(length)
    }

    fn serialize_tuple(self, _: usize) -> Result<Self> {
        Ok(self)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Self> {
        Ok(self)
    }

    fn serialize_tuple_variant(self, _: &str, variant: u32, _: &str, _: usize) -> Result<Self> {
        self.number(variant.into())
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Self> {
        Ok(self)
    }

    fn serialize_struct_variant(self, _: &str, variant: u32, _: &str, _: usize) -> Result<Self> {
        self.number(variant.into())
    }
}

macro_rules! write_fields {
    ($($compound:ident $($method:ident($($name:ty)?))+;)*) => {$(
        impl ser::$compound for &mut Writer<'_> {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Result {
                value.serialize(&mut **self)
            })+

            fn end(self) -> Result {
                Ok(())
            }
        }
    )*};
}

write_fields! {
    SerializeSeq serialize_element();
    SerializeMap serialize_key() serialize_value();
    SerializeTuple serialize_element();
    SerializeTupleStruct serialize_field();
    SerializeTupleVariant serialize_field();
    SerializeStruct serialize_field(&str);
    SerializeStructVariant serialize_field(&str);
}
