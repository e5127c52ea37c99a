//! The model file: any fitted value as one versioned, checksummed safetensors file.
//!
//! A value is serialised to JSON. Its large arrays become the file's tensors, named by their path
//! in that JSON, and the rest goes into the header's metadata.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::path::Path;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::error::{Error, Result};

const VERSION: u32 = 3;
/// The metadata's only key. With several, their order and so the file's bytes would vary.
const METADATA_KEY: &str = "sublearn";
/// The only key of a JSON object that stands for an array, with the array's type.
const ARRAY_KEYS: [(&str, Dtype); 3] = [
    ("$f32", Dtype::F32),
    ("$u32", Dtype::U32),
    ("$u8", Dtype::U8),
];
const BASE64: base64_simd::Base64 = base64_simd::STANDARD;

type Arrays<'a> = BTreeMap<String, (Dtype, Cow<'a, [u8]>)>;
type Cause = Box<dyn std::error::Error>;

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    #[serde(default)]
    sha256: String,
    #[serde(default)]
    value: Value,
}

/// Writes a fitted value to `path`. An older file there is replaced only once the new one is whole.
pub fn save<T: Serialize>(value: &T, path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    let bytes = encode(value).map_err(|cause| Error::failed("encoding a model", cause))?;
    write_whole(path, |file| file.write_all(&bytes))
}

/// Writes a file through `fill`. An older one is replaced only once the new one is whole and on disk.
pub fn write_whole(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> std::io::Result<()>,
) -> Result<()> {
    let write = || {
        let folder = std::path::absolute(path)?.with_file_name("");
        // `File::create` rather than tempfile's default, so that the umask sets the permissions.
        let file = tempfile::Builder::new().make_in(folder, |p| std::fs::File::create_new(p))?;
        let mut writer = std::io::BufWriter::new(file.as_file());
        fill(&mut writer)?;
        writer.into_inner()?.sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|cause| Error::Io {
        path: path.into(),
        cause,
    })
}

/// Reads what [`save`] wrote. A truncated, altered, foreign or newer file is an error.
pub fn load<T: DeserializeOwned>(path: impl AsRef<Path>) -> Result<T> {
    let path = path.as_ref();
    let bytes = std::fs::read(path).map_err(|cause| Error::Io {
        path: path.into(),
        cause,
    })?;
    decode(&bytes).map_err(|cause| Error::Format {
        path: path.into(),
        cause: cause.to_string(),
    })
}

fn encode<T: Serialize>(value: &T) -> std::result::Result<Vec<u8>, Cause> {
    let mut value = serde_json::to_value(value)?;
    let mut arrays = Arrays::new();
    visit_arrays(&mut value, "", &mut |name, dtype, array| {
        let text = array.take();
        let bytes = BASE64.decode_to_vec(text.as_str().unwrap_or_default())?;
        arrays.insert(name.into(), (dtype, bytes.into()));
        Ok(())
    })?;
    let header = Header {
        version: VERSION,
        sha256: checksum(&value, &arrays),
        value,
    };
    let metadata = HashMap::from([(METADATA_KEY.into(), serde_json::to_string(&header)?)]);
    let mut views = Vec::new();
    for (name, (dtype, bytes)) in &arrays {
        views.push((
            name,
            TensorView::new(*dtype, vec![bytes.len() * 8 / dtype.bitsize()], bytes)?,
        ));
    }
    Ok(safetensors::serialize(views, Some(metadata))?)
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> std::result::Result<T, Cause> {
    let (_, metadata) = SafeTensors::read_metadata(bytes)
        .map_err(|cause| format!("it is truncated, or not a safetensors file ({cause})"))?;
    let header = (metadata.metadata().as_ref())
        .and_then(|entries| entries.get(METADATA_KEY))
        .ok_or("it is a safetensors file, but sublearn did not write it")?;
    let Header {
        version,
        sha256,
        mut value,
    } = serde_json::from_str(header)?;
    if version > VERSION {
        return Err(format!("its format is version {version} and this release reads up to {VERSION}; upgrade sublearn").into());
    }
    let tensors = SafeTensors::deserialize(bytes)?;
    let arrays: Arrays = tensors
        .iter()
        .map(|(name, view)| (name.into(), (view.dtype(), view.data().into())))
        .collect();
    if checksum(&value, &arrays) != sha256 {
        return Err("it is damaged: its contents do not match its checksum".into());
    }
    visit_arrays(&mut value, "", &mut |name, _, array| {
        let (_, bytes) = arrays
            .get(name)
            .ok_or(format!("it lacks the tensor {name}"))?;
        *array = BASE64.encode_to_string(bytes).into();
        Ok(())
    })?;
    Ok(T::deserialize(value)
        .map_err(|cause| format!("it holds another kind of value ({cause})"))?)
}

fn checksum(value: &Value, arrays: &Arrays) -> String {
    let mut hash = Sha256::new_with_prefix(value.to_string());
    arrays.values().for_each(|(_, bytes)| hash.update(bytes));
    hex::encode(hash.finalize())
}

type Visitor<'a> = dyn FnMut(&str, Dtype, &mut Value) -> std::result::Result<(), Cause> + 'a;

/// Calls `visit` with the dotted path and the contents of each array.
fn visit_arrays(
    value: &mut Value,
    path: &str,
    visit: &mut Visitor,
) -> std::result::Result<(), Cause> {
    match value {
        Value::Object(fields) => fields.iter_mut().try_for_each(|(key, field)| {
            match ARRAY_KEYS.iter().find(|(known, _)| known == key) {
                Some(&(_, dtype)) => visit(path.trim_start_matches('.'), dtype, field),
                None => visit_arrays(field, &format!("{path}.{key}"), visit),
            }
        }),
        Value::Array(items) => (items.iter_mut().enumerate())
            .try_for_each(|(index, item)| visit_arrays(item, &format!("{path}.{index}"), visit)),
        _ => Ok(()),
    }
}

macro_rules! array {
    ($(#[$doc:meta])* $module:ident, $type:ty, $key:literal) => {
        $(#[$doc])*
        pub(crate) mod $module {
            use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

            use super::BASE64;

            #[derive(Serialize, Deserialize)]
            struct Array {
                #[serde(rename = $key)]
                text: String,
            }

            pub fn serialize<S: Serializer>(values: &[$type], serializer: S) -> Result<S::Ok, S::Error> {
                let text = BASE64.encode_to_string(bytemuck::cast_slice::<$type, u8>(values));
                Array { text }.serialize(serializer)
            }

            pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<$type>, D::Error> {
                let bytes = BASE64.decode_to_vec(Array::deserialize(from)?.text);
                Ok(bytemuck::pod_collect_to_vec(&bytes.map_err(Error::custom)?))
            }
        }
    };
}

array! {
    /// For `#[serde(with = "crate::store::floats")]`: stores a `Vec<f32>` as a tensor of the file.
    floats, f32, "$f32"
}
array! {
    /// The same for a `Vec<u32>`.
    integers, u32, "$u32"
}
array! {
    /// The same for a `Vec<u8>`.
    bytes, u8, "$u8"
}
