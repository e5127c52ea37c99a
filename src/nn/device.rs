//! Where networks run.

use std::fmt;
use std::str::FromStr;

use burn::tensor::{Int, Tensor, TensorData};

use crate::error::{Error, Result};
use crate::kernels::Cpu;

/// Where networks are trained and run. All other methods use the CPU.
///
/// ```
/// # use sublearn::*;
/// let device: Device = "cpu".parse()?;
/// device.check()?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// This library's kernels, with the widest instructions that the processor has.
    #[default]
    Cpu,
    /// The same kernels held to AVX2, to compare instruction sets.
    Avx2,
    /// burn-flex's stock operations, as a check on the kernels.
    Flex,
    /// burn-ndarray: slow, but independent of the others. Needs the feature `ndarray`.
    NdArray,
    /// The first NVIDIA GPU. Needs the feature `cuda`.
    Cuda,
}

const NAMES: [(Device, &str); 5] = [
    (Device::Cpu, "cpu"),
    (Device::Avx2, "avx2"),
    (Device::Flex, "flex"),
    (Device::NdArray, "ndarray"),
    (Device::Cuda, "cuda"),
];

impl Device {
    /// Fails, with the cause, if this build or this machine cannot use the device.
    pub fn check(self) -> Result<()> {
        self.open().map(drop)
    }

    pub(crate) fn open(self) -> Result<Backend> {
        let refuse = |cause: &str| Error::Device {
            device: self.to_string(),
            cause: cause.into(),
        };
        let flex = |kernels| Backend {
            burn: burn::tensor::Device::flex(),
            kernels,
        };
        match self {
            Self::Cpu => Ok(Backend::default()),
            Self::Avx2 => Ok(flex(Some(
                Cpu::avx2().ok_or_else(|| refuse("this processor lacks AVX2"))?,
            ))),
            Self::Flex => Ok(flex(None)),
            #[cfg(feature = "ndarray")]
            #[allow(deprecated)]
            Self::NdArray => Ok(Backend {
                burn: burn::tensor::Device::ndarray(),
                kernels: None,
            }),
            #[cfg(feature = "cuda")]
            Self::Cuda => {
                crate::kernels::find_cuda().map_err(refuse)?;
                Ok(Backend {
                    burn: burn::tensor::Device::cuda(0),
                    kernels: None,
                })
            }
            #[allow(unreachable_patterns)]
            _ => Err(refuse(&format!(
                "this build lacks it; rebuild with `--features {self}`"
            ))),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(NAMES[*self as usize].1)
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = NAMES.iter().find(|(_, known)| *known == name);
        found
            .map(|&(device, _)| device)
            .ok_or_else(|| Error::invalid("device", NAMES.map(|(_, name)| name).join(", "), name))
    }
}

/// A device that is known to work.
#[derive(Clone, Debug)]
pub(crate) struct Backend {
    pub burn: burn::tensor::Device,
    /// The instruction set of our kernels, or `None` for burn's stock operations.
    pub kernels: Option<Cpu>,
}

impl Default for Backend {
    fn default() -> Self {
        Self {
            burn: burn::tensor::Device::flex(),
            kernels: Some(Cpu::best()),
        }
    }
}

impl Backend {
    /// Runs one step or one batch of inference, with the threads at the ready if it uses our kernels.
    pub fn attended<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.kernels.is_some() {
            crate::threads::attended(work)
        } else {
            work()
        }
    }

    pub fn vector(&self, values: Vec<f32>) -> Tensor<1> {
        let len = values.len();
        Tensor::from_data(TensorData::new(values, [len]), &self.burn)
    }

    pub fn matrix(&self, values: Vec<f32>, columns: usize) -> Tensor<2> {
        let rows = values.len() / columns;
        Tensor::from_data(TensorData::new(values, [rows, columns]), &self.burn)
    }

    pub fn integers(&self, values: impl IntoIterator<Item = usize>) -> Tensor<1, Int> {
        let values: Vec<i32> = values.into_iter().map(|value| value as i32).collect();
        let len = values.len();
        Tensor::from_data(TensorData::new(values, [len]), &self.burn)
    }
}

/// Brings a tensor's values to the host.
pub(crate) fn download<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f32>> {
    tensor
        .try_into_vec_as()
        .map_err(|cause| Error::failed("reading from the device", cause))
}

/// For `#[serde(with = "stored")]`: a tensor is saved as its values, and loads onto the CPU.
pub(super) mod stored {
    use burn::tensor::Tensor;
    use serde::{Deserializer, Serializer, ser::Error};

    use super::{Backend, download};
    use crate::store::floats;

    pub fn serialize<S: Serializer>(tensor: &Tensor<1>, serializer: S) -> Result<S::Ok, S::Error> {
        floats::serialize(
            &download(tensor.clone()).map_err(Error::custom)?,
            serializer,
        )
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Tensor<1>, D::Error> {
        Ok(Backend::default().vector(floats::deserialize(deserializer)?))
    }
}
