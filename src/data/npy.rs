//! NumPy's `.npy` files, in and out.

use std::convert::identity;
use std::io::{BufReader, Read};
use std::path::Path;

use npyz::{NpyFile, Order, WriterBuilder};

use super::{Array, DType, Element, Size};
use crate::error::{Error, Result, contain, failed};

const ADVICE: &str = "convert it with astype to uint8, uint16, uint32, int32, float16 or float32";

/// Reads an array that needs no change.
pub fn read(path: &Path) -> Result<Array> {
    unchanged(read_narrowing(path)?, path)
}

/// The same, from a file's bytes. A message calls it `name`.
pub fn decode(bytes: &[u8], name: &Path) -> Result<Array> {
    unchanged(parse(bytes, bytes.len() as u64, name)?, name)
}

/// How many axes the file's array has, if it is one.
pub fn rank(path: &Path) -> Option<usize> {
    let file = BufReader::new(std::fs::File::open(path).ok()?);
    contain("the .npy parser", || Ok(opened(file).ok().map(|file| file.shape().len()))).ok()?
}

fn unchanged((array, is_narrowed): (Array, bool), path: &Path) -> Result<Array> {
    if is_narrowed { Err(Error::reading(path, format!("its type is float64; {ADVICE}"))) } else { Ok(array) }
}

/// Rounds 64-bit floats to 32, and tells whether it had to.
pub fn read_narrowing(path: &Path) -> Result<(Array, bool)> {
    crate::files::note_as_read(path);
    let file = std::fs::File::open(path).map_err(|cause| Error::reading(path, cause))?;
    let file_len = file.metadata().map_or(0, |found| found.len());
    parse(BufReader::new(file), file_len, path)
}

/// The header's parser takes twice as long for each bracket that is nested, so a header with many is refused.
fn opened(mut file: impl Read) -> std::io::Result<NpyFile<impl Read>> {
    const MOST_HEADER_BYTES: u64 = 16 << 10;
    const MOST_BRACKETS: usize = 8;
    let mut start = Vec::new();
    file.by_ref().take(MOST_HEADER_BYTES).read_to_end(&mut start)?;
    let header = match start[..] {
        [0x93, _, _, _, _, _, 1, _, a, b, ref rest @ ..] => rest.get(..u16::from_le_bytes([a, b]).into()),
        [0x93, _, _, _, _, _, _, _, a, b, c, d, ref rest @ ..] => {
            rest.get(..u32::from_le_bytes([a, b, c, d]) as usize)
        }
        _ => Some(&[][..]),
    };
    if header.is_none_or(|text| text.iter().filter(|byte| b"{[(".contains(byte)).count() > MOST_BRACKETS) {
        return Err(std::io::Error::other(
            "its header is cut off, or is not that of an array of plain numbers",
        ));
    }
    NpyFile::new(std::io::Cursor::new(start).chain(file))
}

fn parse(file: impl Read, file_len: u64, path: &Path) -> Result<(Array, bool)> {
    let refuse = |cause: String| Error::reading(path, cause);
    let file = contain("the .npy parser", || {
        opened(file).map_err(|cause| refuse(format!("it is no .npy file ({cause})")))
    })?;
    let shape = file.shape();
    let count = shape.iter().try_fold(1u64, |count, &side| count.checked_mul(side.max(1)));
    if shape.is_empty() || count.is_none_or(|count| count > 4 * Size::MAX_PIXELS as u64) {
        return Err(refuse(format!("its shape {shape:?} is no image or list within the limits")));
    }
    if shape.iter().product::<u64>() > file_len {
        return Err(refuse(format!("it is cut off: its shape is {shape:?}")));
    }
    crate::memory::require(file_len as usize)?;
    let description = file.dtype().descr();
    let kind = description.trim_matches(['\'', '<', '>', '|', '=']);
    let array = match kind {
        "u1" => elements(file, identity::<u8>),
        "u2" => elements(file, identity::<u16>),
        "u4" => elements(file, identity::<u32>),
        "i4" => elements(file, identity::<i32>),
        "f2" => elements(file, identity::<half::f16>),
        "f4" => elements(file, identity::<f32>),
        "f8" => elements(file, |value: f64| value as f32),
        _ => return Err(refuse(format!("its type is {description}; {ADVICE}"))),
    };
    Ok((array.map_err(|cause| refuse(format!("it is cut off or damaged ({cause})")))?, kind == "f8"))
}

fn elements<Stored: npyz::Deserialize, T: Element>(
    file: NpyFile<impl Read>,
    convert: fn(Stored) -> T,
) -> std::io::Result<Array> {
    let shape: Vec<usize> = file.shape().iter().map(|&side| side as usize).collect();
    let strides: Vec<usize> = file.strides().iter().map(|&step| step as usize).collect();
    let order = file.order();
    let values = file.into_vec()?.into_iter().map(convert).collect::<Vec<T>>();
    if order == Order::C {
        return Ok(Array::collect(&shape, values));
    }
    let stored_at = |mut index: usize| {
        let axes = shape.iter().zip(&strides).rev();
        axes.fold(0, |offset, (side, stride)| {
            let along = index % side;
            index /= side;
            offset + along * stride
        })
    };
    Ok(Array::collect(&shape, (0..values.len()).map(|index| values[stored_at(index)])))
}

pub fn encode(array: &Array) -> Result<Vec<u8>> {
    let encoded = match array.dtype() {
        DType::U8 => encode_as::<u8>(array),
        DType::U16 => encode_as::<u16>(array),
        DType::U32 => encode_as::<u32>(array),
        DType::I32 => encode_as::<i32>(array),
        DType::F16 => encode_as::<half::f16>(array),
        DType::F32 => encode_as::<f32>(array),
    };
    encoded.map_err(|cause| failed!("cannot encode a .npy file: {cause}"))
}

fn encode_as<T: Element + npyz::AutoSerialize>(array: &Array) -> std::io::Result<Vec<u8>> {
    let shape: Vec<u64> = array.shape().iter().map(|&side| side as u64).collect();
    let mut bytes = Vec::new();
    let mut writer =
        npyz::WriteOptions::<T>::new().default_dtype().shape(&shape).writer(&mut bytes).begin_nd()?;
    writer.extend(array.byte_rows().flat_map(bytemuck::cast_slice::<u8, T>).copied())?;
    writer.finish()?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_bytes(bytes: &[u8]) -> Result<Array> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read(file.path())
    }

    #[test]
    fn padding_is_left_out_and_a_cut_file_is_refused() {
        let array = Array::collect(&[2, 3], 1..=6u16);
        let bytes = encode(&array.padded(5)).unwrap();
        assert_eq!(read_bytes(&bytes).unwrap().bytes(), array.bytes());
        assert!(read_bytes(&bytes[..bytes.len() - 1]).unwrap_err().to_string().contains("cut off"));
    }

    #[test]
    fn column_order_is_turned_into_row_order() {
        let mut bytes = Vec::new();
        let options = npyz::WriteOptions::<u8>::new().default_dtype().order(Order::Fortran);
        let mut writer = options.shape(&[2, 3]).writer(&mut bytes).begin_nd().unwrap();
        writer.extend([1, 4, 2, 5, 3, 6]).unwrap();
        writer.finish().unwrap();
        assert_eq!(read_bytes(&bytes).unwrap().bytes(), [1, 2, 3, 4, 5, 6]);
    }
}
