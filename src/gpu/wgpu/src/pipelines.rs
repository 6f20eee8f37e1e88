//! Compiled shaders and their bindings.

use crate::device::Device;
use crate::interface::{FailureOut, Range, from_c_array};
use crate::{faults, now};
use std::ffi::{CStr, c_char};
use wgpu::{BindGroup, BindGroupLayout, ComputePipeline, ShaderRuntimeChecks};

pub extern "C" fn create_layout(
    device: &Device,
    count: u32,
    writable: u32,
    failure: FailureOut,
) -> Option<Box<BindGroupLayout>> {
    let entry = |binding: u32| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Storage { read_only: writable >> binding & 1 == 0 },
            has_dynamic_offset: false,
            min_binding_size: None,
        },
        count: None,
    };
    device.make(failure, || {
        let entries: Vec<_> = (0..count).map(entry).collect();
        device.handle.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries })
    })
}

pub unsafe extern "C" fn compile(
    device: &Device,
    layout: &BindGroupLayout,
    wgsl: *const c_char,
    checked: bool,
    failure: FailureOut,
) -> Option<Box<ComputePipeline>> {
    let source = wgpu::ShaderSource::Wgsl(unsafe { CStr::from_ptr(wgsl) }.to_string_lossy());
    let checks = if checked { ShaderRuntimeChecks::checked() } else { ShaderRuntimeChecks::unchecked() };
    device.make(failure, || {
        let descriptor = wgpu::ShaderModuleDescriptor { label: None, source };
        // C vouches that a shader without checks stays in bounds, and that its loops end.
        let module = unsafe { device.handle.create_shader_module_trusted(descriptor, checks) };
        // The error itself only points to this.
        let messages = now(module.get_compilation_info()).messages;
        if let Some(flaw) = messages.into_iter().find(|m| m.message_type == wgpu::CompilationMessageType::Error) {
            faults::reword_error(flaw.message);
        }
        let layout = device.handle.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            bind_group_layouts: &[Some(layout)],
            ..Default::default()
        });
        device.handle.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&layout),
            module: &module,
            entry_point: Some("main"),
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        })
    })
}

pub unsafe extern "C" fn create_bindings(
    device: &Device,
    layout: &BindGroupLayout,
    ranges: *const Range,
    count: u32,
    failure: FailureOut,
) -> Option<Box<BindGroup>> {
    let ranges = unsafe { from_c_array(ranges, count as usize) };
    device.make(failure, || {
        let entries: Vec<_> = (0..)
            .zip(ranges)
            .map(|(binding, range)| wgpu::BindGroupEntry {
                binding,
                resource: wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                    buffer: &range.buffer.handle,
                    offset: range.offset,
                    size: wgpu::BufferSize::new(range.bytes),
                }),
            })
            .collect();
        device.handle.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
    })
}
