//! What wgpu does not report, asked of each system's own API. These calls only read, and the adapter outlives them.

use crate::interface::Budget;
use wgpu::Adapter;

#[cfg(not(target_vendor = "apple"))]
mod vulkan {
    use super::{Adapter, Budget};
    use ash::vk;

    fn has_version(adapter: &wgpu::hal::vulkan::Adapter, version: u32) -> bool {
        let of_device = adapter.physical_device_capabilities().properties().api_version;
        adapter.shared_instance().instance_api_version().min(of_device) >= version
    }

    pub fn budget(adapter: &Adapter) -> Option<Budget> {
        let adapter = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }?;
        let (instance, card) = (adapter.shared_instance().raw_instance(), adapter.raw_physical_device());
        let memory = unsafe { instance.get_physical_device_memory_properties(card) };
        let mut allowed = memory.memory_heaps.map(|heap| heap.size);
        if has_version(&adapter, vk::API_VERSION_1_1)
            && adapter.physical_device_capabilities().supports_extension(ash::ext::memory_budget::NAME)
        {
            let mut budgets = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
            let mut query = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budgets);
            unsafe { instance.get_physical_device_memory_properties2(card, &mut query) };
            allowed = budgets.heap_budget;
        }
        let mut budget = Budget::default();
        for (heap, bytes) in memory.memory_heaps_as_slice().iter().zip(allowed) {
            budget.total_bytes += bytes;
            // A second local heap is the small window that the host can write.
            if heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL) {
                budget.local_bytes = budget.local_bytes.max(bytes);
            }
        }
        Some(budget)
    }

    pub fn has_dot(adapter: &Adapter) -> Option<bool> {
        let adapter = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }?;
        let extension = ash::khr::shader_integer_dot_product::NAME;
        let mut dots = vk::PhysicalDeviceShaderIntegerDotProductProperties::default();
        if has_version(&adapter, vk::API_VERSION_1_3)
            || has_version(&adapter, vk::API_VERSION_1_1)
                && adapter.physical_device_capabilities().supports_extension(extension)
        {
            let mut query = vk::PhysicalDeviceProperties2::default().push_next(&mut dots);
            let instance = adapter.shared_instance().raw_instance();
            unsafe { instance.get_physical_device_properties2(adapter.raw_physical_device(), &mut query) };
        }
        Some(dots.integer_dot_product4x8_bit_packed_signed_accelerated != 0)
    }

    pub fn has_matrices(adapter: &Adapter) -> Option<bool> {
        let adapter = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }?;
        let mut matrices = vk::PhysicalDeviceCooperativeMatrixFeaturesKHR::default();
        if has_version(&adapter, vk::API_VERSION_1_1)
            && adapter.physical_device_capabilities().supports_extension(ash::khr::cooperative_matrix::NAME)
        {
            let mut query = vk::PhysicalDeviceFeatures2::default().push_next(&mut matrices);
            let instance = adapter.shared_instance().raw_instance();
            unsafe { instance.get_physical_device_features2(adapter.raw_physical_device(), &mut query) };
        }
        Some(matrices.cooperative_matrix != 0)
    }
}

#[cfg(windows)]
fn direct3d_budget(adapter: &Adapter) -> Option<Budget> {
    use windows::Win32::Graphics::Dxgi::{DXGI_MEMORY_SEGMENT_GROUP_LOCAL, DXGI_MEMORY_SEGMENT_GROUP_NON_LOCAL};
    let adapter = unsafe { adapter.as_hal::<wgpu::hal::api::Dx12>() }?;
    let budget_of = |group| adapter.raw_adapter().query_video_memory_info(group).map_or(0, |info| info.Budget);
    let local_bytes = budget_of(DXGI_MEMORY_SEGMENT_GROUP_LOCAL);
    Some(Budget { local_bytes, total_bytes: local_bytes + budget_of(DXGI_MEMORY_SEGMENT_GROUP_NON_LOCAL) })
}

#[cfg(target_vendor = "apple")]
fn metal_budget(adapter: &Adapter) -> Option<Budget> {
    use objc2_metal::MTLDevice;
    let adapter = unsafe { adapter.as_hal::<wgpu::hal::api::Metal>() }?;
    let bytes = adapter.raw_device().recommendedMaxWorkingSetSize();
    Some(Budget { local_bytes: bytes, total_bytes: bytes })
}

pub fn budget(adapter: &Adapter) -> Budget {
    let known = match adapter.get_info().backend {
        #[cfg(not(target_vendor = "apple"))]
        wgpu::Backend::Vulkan => vulkan::budget(adapter),
        #[cfg(windows)]
        wgpu::Backend::Dx12 => direct3d_budget(adapter),
        #[cfg(target_vendor = "apple")]
        wgpu::Backend::Metal => metal_budget(adapter),
        _ => None,
    };
    known.unwrap_or_default()
}

/// Only Vulkan tells.
pub fn has_dot(adapter: &Adapter) -> Option<bool> {
    match adapter.get_info().backend {
        #[cfg(not(target_vendor = "apple"))]
        wgpu::Backend::Vulkan => vulkan::has_dot(adapter),
        _ => None,
    }
}

/// wgpu offers matrices wherever Vulkan lists their shapes, as lavapipe with 4 lanes does without the feature.
pub fn has_matrices(adapter: &Adapter) -> Option<bool> {
    match adapter.get_info().backend {
        #[cfg(not(target_vendor = "apple"))]
        wgpu::Backend::Vulkan => vulkan::has_matrices(adapter),
        _ => None,
    }
}
