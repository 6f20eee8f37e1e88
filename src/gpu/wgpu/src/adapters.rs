//! Instances, and what their adapters offer.

use crate::interface::{Backend, DeviceType, Features, Matrix, Report, to_c_string};
use crate::{faults, hardware, now};
use std::ffi::{CStr, c_char};
use wgpu::{Adapter, Backends, CooperativeScalarType as Scalar, Dx12Compiler, Instance};

pub unsafe extern "C" fn start(opengl: bool, dxc: *const c_char) -> Option<Box<Instance>> {
    faults::silence_panics();
    let dxc_path = unsafe { CStr::from_ptr(dxc) }.to_string_lossy().into_owned();
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.backends = if opengl { Backends::GL } else { Backends::VULKAN | Backends::METAL | Backends::DX12 };
    descriptor.flags = wgpu::InstanceFlags::DISCARD_HAL_LABELS; // and none of the default, extra validation
    descriptor.backend_options.dx12.shader_compiler =
        if dxc_path.is_empty() { Dx12Compiler::Fxc } else { Dx12Compiler::DynamicDxc { dxc_path } };
    faults::contain(|| Box::new(Instance::new(descriptor)))
}

pub unsafe extern "C" fn list(instance: &Instance, adapters: *mut Box<Adapter>, capacity: usize) -> usize {
    let listed = faults::contain(|| {
        let mut found = now(instance.enumerate_adapters(Backends::all()));
        found.truncate(capacity);
        found
    });
    let found = listed.unwrap_or_default();
    let count = found.len();
    for (i, adapter) in found.into_iter().enumerate() {
        unsafe { adapters.add(i).write(Box::new(adapter)) };
    }
    count
}

fn features_of(adapter: &Adapter) -> Features {
    let (features, limits) = (adapter.features(), adapter.limits());
    Features {
        f16: features.contains(wgpu::Features::SHADER_F16),
        subgroups: features.contains(wgpu::Features::SUBGROUP),
        timestamps: features.contains(wgpu::Features::TIMESTAMP_QUERY),
        matrices: features.contains(wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX)
            && hardware::has_matrices(adapter).unwrap_or(true),
        compute_queue: false,
        max_bindings: limits.max_storage_buffers_per_shader_stage,
        max_workgroup_bytes: limits.max_compute_workgroup_storage_size,
        max_threads: limits.max_compute_invocations_per_workgroup,
        max_threads_x: limits.max_compute_workgroup_size_x,
        max_groups: limits.max_compute_workgroups_per_dimension,
        max_buffer_bytes: limits.max_buffer_size,
        max_binding_bytes: limits.max_storage_buffer_binding_size,
    }
}

fn list_matrices(adapter: &Adapter, report: &mut Report) {
    let offered = adapter.cooperative_matrix_properties();
    let of_halves =
        offered.iter().filter(|p| p.ab_type == Scalar::F16 && matches!(p.cr_type, Scalar::F16 | Scalar::F32));
    for (place, p) in report.matrices.iter_mut().zip(of_halves) {
        *place = Matrix { m: p.m_size, n: p.n_size, k: p.k_size, half_sums: p.cr_type == Scalar::F16 };
        report.matrix_count += 1;
    }
}

pub extern "C" fn describe(adapter: &Adapter, report: &mut Report) {
    faults::contain(|| {
        let info = adapter.get_info();
        report.name = to_c_string(&info.name);
        report.driver = to_c_string(&info.driver);
        report.driver_version = to_c_string(&info.driver_info);
        report.device_type = match info.device_type {
            wgpu::DeviceType::DiscreteGpu => DeviceType::Discrete,
            wgpu::DeviceType::IntegratedGpu => DeviceType::Integrated,
            wgpu::DeviceType::VirtualGpu | wgpu::DeviceType::Other => DeviceType::Virtual,
            wgpu::DeviceType::Cpu => DeviceType::Cpu,
        };
        report.backend = match info.backend {
            wgpu::Backend::Metal => Backend::Metal,
            wgpu::Backend::Dx12 => Backend::D3d12,
            wgpu::Backend::Vulkan => Backend::Vulkan,
            wgpu::Backend::Gl => Backend::Gl,
            _ => Backend::Any,
        };
        (report.vendor_id, report.device_id) = (info.vendor, info.device);
        (report.fewest_lanes, report.most_lanes) = (info.subgroup_min_size, info.subgroup_max_size);
        report.features = features_of(adapter);
        list_matrices(adapter, report);
        report.hardware_dot = hardware::has_dot(adapter).unwrap_or(true);
        report.budget = hardware::budget(adapter);
    });
}
