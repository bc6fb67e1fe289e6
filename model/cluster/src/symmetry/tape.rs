//! Copies a value through serde, and changes some of its numbers and texts on the way.
//!
//! Serde's derives visit every field, so a field that a handler gains is renamed with no more code.

use serde::de::value::Error;
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};
use serde::ser::{self, Serialize};

pub(super) trait Rewrite {
    /// What the number in a newtype of this name becomes.
    fn number(&self, type_name: &str, number: u64) -> u64;
    /// What a text becomes, if it changes.
    fn text(&self, text: &str) -> Option<String>;
}

pub(super) fn rewritten<T: Serialize + DeserializeOwned>(
    value: &T,
    rewrite: &dyn Rewrite,
) -> Result<T> {
    let mut tape =
        Writer { numbers: Vec::with_capacity(512), text: String::with_capacity(256), rewrite };
    value.serialize(&mut tape)?;
    T::deserialize(&mut Reader { numbers: tape.numbers.iter(), text: &tape.text })
}

type Result<T = ()> = std::result::Result<T, Error>;

fn unsupported<T>() -> Result<T> {
    Err(de::Error::custom("a state may hold no float, no bytes and nothing that describes itself"))
}

/// Lengths, variants and scalars go to `numbers`, in order. No name is kept.
struct Writer<'a> {
    numbers: Vec<u64>,
    text: String,
    rewrite: &'a dyn Rewrite,
}

impl Writer<'_> {
    fn put(&mut self, number: u64) -> Result<&mut Self> {
        self.numbers.push(number);
        Ok(self)
    }

    /// Leaves room for a length, which not every collection knows beforehand.
    fn counted(&mut self) -> Result<Counted<'_, Self>> {
        Ok(Counted { at: self.numbers.len(), tape: self.put(0)? })
    }
}

struct Counted<'a, W> {
    tape: &'a mut W,
    at: usize,
}

macro_rules! write_numbers {
    ($($method:ident $type:ty),*) => {$(
        fn $method(self, number: $type) -> Result {
            self.put(number as u64).map(drop)
        }
    )*};
}

impl<'a, 'r> ser::Serializer for &'a mut Writer<'r> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Counted<'a, Writer<'r>>;
    type SerializeMap = Counted<'a, Writer<'r>>;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    write_numbers!(serialize_bool bool, serialize_char char);
    write_numbers!(serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64);
    write_numbers!(serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64);

    fn serialize_f32(self, _: f32) -> Result {
        unsupported()
    }

    fn serialize_f64(self, _: f64) -> Result {
        unsupported()
    }

    fn serialize_bytes(self, _: &[u8]) -> Result {
        unsupported()
    }

    fn serialize_str(self, text: &str) -> Result {
        let changed = self.rewrite.text(text);
        let text = changed.as_deref().unwrap_or(text);
        self.text.push_str(text);
        self.serialize_u64(text.len() as u64)
    }

    fn serialize_none(self) -> Result {
        self.serialize_bool(false)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        value.serialize(self.put(1)?)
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
        let start = self.numbers.len();
        value.serialize(&mut *self)?;
        if let [number] = &mut self.numbers[start..] {
            *number = self.rewrite.number(name, *number);
        }
        Ok(())
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        variant: u32,
        _: &str,
        value: &T,
    ) -> Result {
        value.serialize(self.put(variant.into())?)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self::SerializeSeq> {
        self.counted()
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self::SerializeMap> {
        self.counted()
    }

    fn serialize_tuple(self, _: usize) -> Result<Self> {
        Ok(self)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Self> {
        Ok(self)
    }

    fn serialize_tuple_variant(self, _: &str, variant: u32, _: &str, _: usize) -> Result<Self> {
        self.put(variant.into())
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Self> {
        Ok(self)
    }

    fn serialize_struct_variant(self, _: &str, variant: u32, _: &str, _: usize) -> Result<Self> {
        self.put(variant.into())
    }
}

macro_rules! write_fields {
    ($($compound:ident $method:ident($($name:ty)?);)*) => {$(
        impl ser::$compound for &mut Writer<'_> {
            type Ok = ();
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Result {
                value.serialize(&mut **self)
            }

            fn end(self) -> Result {
                Ok(())
            }
        }
    )*};
}

write_fields! {
    SerializeTuple serialize_element();
    SerializeTupleStruct serialize_field();
    SerializeTupleVariant serialize_field();
    SerializeStruct serialize_field(&str);
    SerializeStructVariant serialize_field(&str);
}

impl ser::SerializeSeq for Counted<'_, Writer<'_>> {
    type Ok = ();
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.tape.numbers[self.at] += 1;
        value.serialize(&mut *self.tape)
    }

    fn end(self) -> Result {
        Ok(())
    }
}

impl ser::SerializeMap for Counted<'_, Writer<'_>> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result {
        ser::SerializeSeq::serialize_element(self, key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        value.serialize(&mut *self.tape)
    }

    fn end(self) -> Result {
        Ok(())
    }
}

struct Reader<'t> {
    numbers: std::slice::Iter<'t, u64>,
    text: &'t str,
}

impl Reader<'_> {
    fn number(&mut self) -> u64 {
        *self.numbers.next().expect("a value is read as it was written")
    }
}

/// What is left of a sequence, a map or a list of fields.
struct Items<'a, 't> {
    tape: &'a mut Reader<'t>,
    left: usize,
}

macro_rules! read_numbers {
    ($($method:ident $visit:ident),*) => {$(
        fn $method<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(self.number() as _)
        }
    )*};
}

impl<'t> de::Deserializer<'t> for &mut Reader<'t> {
    type Error = Error;

    read_numbers!(deserialize_u8 visit_u8, deserialize_u16 visit_u16, deserialize_u32 visit_u32);
    read_numbers!(deserialize_i8 visit_i8, deserialize_i16 visit_i16, deserialize_i32 visit_i32);
    read_numbers!(deserialize_u64 visit_u64, deserialize_i64 visit_i64);

    serde::forward_to_deserialize_any! {
        <V: Visitor<'t>> f32 f64 char bytes byte_buf identifier ignored_any
    }

    fn deserialize_any<V: Visitor<'t>>(self, _: V) -> Result<V::Value> {
        unsupported()
    }

    fn deserialize_bool<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_bool(self.number() != 0)
    }

    fn deserialize_str<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value> {
        let (text, rest) = self.text.split_at(self.number() as usize);
        self.text = rest;
        visitor.visit_borrowed_str(text)
    }

    fn deserialize_string<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value> {
        if self.number() == 0 { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_unit<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'t>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'t>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(Items { left: self.number() as usize, tape: self })
    }

    fn deserialize_map<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(Items { left: self.number() as usize, tape: self })
    }

    fn deserialize_tuple<V: Visitor<'t>>(self, left: usize, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(Items { left, tape: self })
    }

    fn deserialize_tuple_struct<V: Visitor<'t>>(
        self,
        _: &str,
        left: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_tuple(left, visitor)
    }

    fn deserialize_struct<V: Visitor<'t>>(
        self,
        _: &str,
        fields: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_tuple(fields.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'t>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        visitor.visit_enum(self)
    }
}

impl<'t> de::SeqAccess<'t> for Items<'_, 't> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'t>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        seed.deserialize(&mut *self.tape).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

impl<'t> de::MapAccess<'t> for Items<'_, 't> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'t>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'t>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(&mut *self.tape)
    }
}

impl<'t> de::EnumAccess<'t> for &mut Reader<'t> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'t>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((seed.deserialize(IntoDeserializer::<Error>::into_deserializer(self.number()))?, self))
    }
}

impl<'t> de::VariantAccess<'t> for &mut Reader<'t> {
    type Error = Error;

    fn unit_variant(self) -> Result {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'t>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'t>>(self, left: usize, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(Items { left, tape: self })
    }

    fn struct_variant<V: Visitor<'t>>(self, fields: &[&str], visitor: V) -> Result<V::Value> {
        self.tuple_variant(fields.len(), visitor)
    }
}
