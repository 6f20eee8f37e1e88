//! The types of src/gpu/driver.h, field for field. Its pointers are references and boxes here.

use crate::buffers::Buffer;
use crate::device::Device;
use std::ffi::c_char;
use wgpu::{Adapter, BindGroup, BindGroupLayout, ComputePipeline, Instance};

#[repr(C)]
#[derive(Clone, Copy)]
pub enum Fault {
    Refused,
    NoMemory,
    Lost,
}

#[repr(C)]
pub struct Failure {
    pub kind: Fault,
    pub message: [u8; 4096],
}

/// C leaves it unset, so it is only ever written.
pub type FailureOut<'a> = &'a mut std::mem::MaybeUninit<Failure>;

#[repr(C)]
pub enum DeviceType {
    Discrete,
    Integrated,
    Virtual,
    Cpu,
}

#[repr(C)]
pub enum Backend {
    Any,
    Metal,
    D3d12,
    Vulkan,
    Gl,
}

#[repr(C)]
pub struct Features {
    pub f16: bool,
    pub subgroups: bool,
    pub timestamps: bool,
    pub matrices: bool,
    pub compute_queue: bool,
    pub max_bindings: u32,
    pub max_workgroup_bytes: u32,
    pub max_threads: u32,
    pub max_threads_x: u32,
    pub max_groups: u32,
    pub max_buffer_bytes: u64,
    pub max_binding_bytes: u64,
}

#[repr(C)]
pub struct Matrix {
    pub m: u32,
    pub n: u32,
    pub k: u32,
    pub half_sums: bool,
}

#[repr(C)]
#[derive(Default)]
pub struct Budget {
    pub local_bytes: u64,
    pub total_bytes: u64,
}

#[repr(C)]
pub struct Report {
    pub name: [u8; 256],
    pub driver: [u8; 256],
    pub driver_version: [u8; 256],
    pub device_type: DeviceType,
    pub backend: Backend,
    pub vendor_id: u32,
    pub device_id: u32,
    pub fewest_lanes: u32,
    pub most_lanes: u32,
    pub hardware_dot: bool,
    pub features: Features,
    pub budget: Budget,
    pub matrix_count: u32,
    pub matrices: [Matrix; 16],
}

#[repr(C)]
pub struct Range<'a> {
    pub buffer: &'a Buffer,
    pub offset: u64,
    pub bytes: u64,
}

#[repr(C)]
pub struct Dispatch<'a> {
    pub pipeline: &'a ComputePipeline,
    pub bindings: &'a BindGroup,
    pub groups: [u32; 2],
}

#[repr(C)]
pub struct ResultCopy<'a> {
    pub from: Option<&'a Buffer>,
    pub offset: u64,
    pub bytes: u64,
    pub readback: Option<&'a Buffer>,
}

#[repr(C)]
pub struct Work<'a> {
    pub dispatches: *const Dispatch<'a>,
    pub dispatch_count: usize,
    pub results: [ResultCopy<'a>; 2],
    pub result_count: u32,
    pub timestamp_capacity: u32,
}

type Made<T> = Option<Box<T>>;

#[repr(C)]
pub struct Driver {
    pub start: unsafe extern "C" fn(bool, *const c_char) -> Made<Instance>,
    pub stop: extern "C" fn(Box<Instance>),
    pub list: unsafe extern "C" fn(&Instance, *mut Box<Adapter>, usize) -> usize,
    pub describe: extern "C" fn(&Adapter, &mut Report),
    pub free_adapter: extern "C" fn(Box<Adapter>),

    pub open: extern "C" fn(&Instance, &Adapter, &Features, FailureOut) -> Made<Device>,
    pub close: extern "C" fn(Box<Device>),
    pub budget: extern "C" fn(&Device, &mut Budget),
    pub tick: extern "C" fn(&Device) -> f64,

    pub create_buffer: extern "C" fn(&Device, u64, bool, FailureOut) -> Made<Buffer>,
    pub free_buffer: extern "C" fn(Box<Buffer>),
    pub write: unsafe extern "C" fn(&Device, &Range, *const u8, FailureOut) -> bool,
    pub read: extern "C" fn(&Device, &mut Buffer, u64, FailureOut) -> *const u8,
    pub unmap: extern "C" fn(&Device, &mut Buffer, FailureOut) -> bool,

    pub create_layout: extern "C" fn(&Device, u32, u32, FailureOut) -> Made<BindGroupLayout>,
    pub free_layout: extern "C" fn(Box<BindGroupLayout>),
    pub compile:
        unsafe extern "C" fn(&Device, &BindGroupLayout, *const c_char, bool, FailureOut) -> Made<ComputePipeline>,
    pub free_pipeline: extern "C" fn(Box<ComputePipeline>),
    pub create_bindings:
        unsafe extern "C" fn(&Device, &BindGroupLayout, *const Range, u32, FailureOut) -> Made<BindGroup>,
    pub free_bindings: extern "C" fn(Box<BindGroup>),

    pub submit: unsafe extern "C" fn(&Device, &Work, FailureOut) -> bool,
    pub poll: extern "C" fn(&Device, &mut u64, FailureOut) -> bool,
}

/// A C string of at most `N` bytes, cut between characters.
pub fn to_c_string<const N: usize>(words: &str) -> [u8; N] {
    let length = words.floor_char_boundary(N - 1);
    let mut bytes = [0; N];
    bytes[..length].copy_from_slice(&words.as_bytes()[..length]);
    bytes
}

/// As `slice::from_raw_parts`, but C's empty array may be NULL.
pub unsafe fn from_c_array<'a, T>(items: *const T, count: usize) -> &'a [T] {
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(items, count) } }
}
