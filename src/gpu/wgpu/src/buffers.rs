//! Storage buffers and readbacks.

use crate::device::Device;
use crate::interface::{FailureOut, Range, from_c_array};
use wgpu::BufferUsages as Usage;

pub struct Buffer {
    view: Option<wgpu::BufferView>, // what C is reading
    pub handle: wgpu::Buffer,
}

pub fn allocate(device: &Device, size: u64, usage: Usage) -> wgpu::Buffer {
    device.handle.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
}

pub extern "C" fn create(device: &Device, bytes: u64, readback: bool, failure: FailureOut) -> Option<Box<Buffer>> {
    let usage = Usage::COPY_DST | if readback { Usage::MAP_READ } else { Usage::STORAGE | Usage::COPY_SRC };
    device.make(failure, || Buffer { view: None, handle: allocate(device, bytes, usage) })
}

pub unsafe extern "C" fn write(device: &Device, to: &Range, data: *const u8, failure: FailureOut) -> bool {
    let data = unsafe { from_c_array(data, to.bytes as usize) };
    device.make(failure, || device.queue.write_buffer(&to.buffer.handle, to.offset, data)).is_some()
}

pub extern "C" fn read(device: &Device, readback: &mut Buffer, bytes: u64, failure: FailureOut) -> *const u8 {
    let data = device.attempt(failure, || {
        let view = readback.handle.get_mapped_range(..bytes).map_err(|error| error.to_string())?;
        Ok(readback.view.insert(view).as_ptr())
    });
    data.unwrap_or(std::ptr::null())
}

pub extern "C" fn unmap(device: &Device, readback: &mut Buffer, failure: FailureOut) -> bool {
    let unmapped = device.make(failure, || {
        readback.view = None;
        readback.handle.unmap();
    });
    unmapped.is_some()
}
