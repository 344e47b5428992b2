//! The table through which a loader calls the library. Every handle points at a pointer to it.

use std::ffi::{c_char, c_void};
use std::ptr;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::shims::{command, create, param, query, refuse, status, status_of};
use super::{In, Out, exports};
use crate::api::{
    buffer, building, context, device, event, kernel, launch, mapping, platform, program, queue, rectangle,
    transfer,
};
use crate::state::{release, retain};

macro_rules! table {
    (offered { $($name:ident: $entry:expr,)* } refused { $($error:ident: $($absent:ident)*;)* }) => {
        cl_icd_dispatch { $($name: $entry,)* $($($absent: refuse::<$error, _>(),)*)* }
    };
}

static DISPATCH: cl_icd_dispatch = table! {
    offered {
        clGetPlatformIDs: status(platform::list),
        clGetPlatformInfo: query(platform::info),
        clGetExtensionFunctionAddress: Some(find_function),
        clGetExtensionFunctionAddressForPlatform: Some(find_platform_function),
        clUnloadCompiler: status(|| Ok(())),
        clUnloadPlatformCompiler: status(platform::check),
        clGetDeviceIDs: status(device::list),
        clGetDeviceInfo: query(device::info),
        clCreateSubDevices: status(device::partition),
        clRetainDevice: status(device::check),
        clReleaseDevice: status(device::check),

        clCreateContext: create(context::create),
        clCreateContextFromType: create(context::create_from_type),
        clRetainContext: status(retain::<context::Context>),
        clReleaseContext: status(release::<context::Context>),
        clGetContextInfo: query(context::info),

        clCreateCommandQueue: create(queue::create),
        clCreateCommandQueueWithProperties: create(queue::create_with_properties),
        clRetainCommandQueue: status(retain::<queue::Queue>),
        clReleaseCommandQueue: status(release::<queue::Queue>),
        clGetCommandQueueInfo: query(queue::info),
        clSetCommandQueueProperty: status(queue::set_properties),
        clFlush: status(queue::flush),
        clFinish: status(queue::finish),
        clEnqueueMarker: status(queue::marker),
        clEnqueueBarrier: status(queue::barrier),
        clEnqueueWaitForEvents: status(queue::wait_for_events),
        clEnqueueMarkerWithWaitList: command(queue::marker_after),
        clEnqueueBarrierWithWaitList: command(queue::barrier_after),

        clCreateBuffer: create(buffer::create),
        clCreateSubBuffer: create(buffer::create_part),
        clRetainMemObject: status(retain::<buffer::Buffer>),
        clReleaseMemObject: status(buffer::release),
        clGetMemObjectInfo: query(buffer::info),
        clSetMemObjectDestructorCallback: status(buffer::add_destructor),
        clGetSupportedImageFormats: Some(no_image_formats),
        clEnqueueReadBuffer: command(transfer::read),
        clEnqueueWriteBuffer: command(transfer::write),
        clEnqueueCopyBuffer: command(transfer::copy),
        clEnqueueFillBuffer: command(transfer::fill),
        clEnqueueMigrateMemObjects: command(transfer::migrate),
        clEnqueueReadBufferRect: command(rectangle::transfer::<Out>),
        clEnqueueWriteBufferRect: command(rectangle::transfer::<In>),
        clEnqueueCopyBufferRect: command(rectangle::copy),
        clEnqueueMapBuffer: create(mapping::map),
        clEnqueueUnmapMemObject: command(mapping::unmap),

        clCreateProgramWithSource: create(program::from_source),
        clCreateProgramWithBinary: create(program::from_binaries),
        clCreateProgramWithBuiltInKernels: create(program::from_built_in_kernels),
        clRetainProgram: status(retain::<program::Program>),
        clReleaseProgram: status(release::<program::Program>),
        clGetProgramInfo: query(program::info),
        clGetProgramBuildInfo: query(program::build_info),
        clBuildProgram: status(building::build),
        clCompileProgram: status(building::compile),
        clLinkProgram: create(building::link),

        clCreateKernel: create(kernel::create),
        clCreateKernelsInProgram: status(kernel::create_all),
        clRetainKernel: status(retain::<kernel::Kernel>),
        clReleaseKernel: status(release::<kernel::Kernel>),
        clGetKernelInfo: query(kernel::info),
        clGetKernelArgInfo: query(kernel::param_info),
        clGetKernelWorkGroupInfo: query(kernel::group_info),
        clSetKernelArg: status(launch::set_argument),
        clEnqueueNDRangeKernel: command(launch::over_range),
        clEnqueueTask: command(launch::task),

        clCreateUserEvent: create(event::create),
        clSetUserEventStatus: status(event::set_status),
        clSetEventCallback: status(event::add_callback),
        clWaitForEvents: status(event::wait),
        clRetainEvent: status(retain::<event::Event>),
        clReleaseEvent: status(release::<event::Event>),
        clGetEventInfo: query(event::info),
        clGetEventProfilingInfo: query(event::times),

        clSVMAlloc: Some(no_shared_memory),
        clSVMFree: Some(free_no_shared_memory),
    }
    refused {
        CL_INVALID_SAMPLER: clRetainSampler clReleaseSampler clGetSamplerInfo;
        CL_INVALID_MEM_OBJECT: clGetImageInfo clGetPipeInfo;
        CL_INVALID_GL_OBJECT: clGetGLObjectInfo clGetGLTextureInfo;
        CL_INVALID_CONTEXT: clCreateFromGLBuffer clCreateFromGLTexture2D clCreateFromGLTexture3D
            clCreateFromGLRenderbuffer clEnqueueAcquireGLObjects clEnqueueReleaseGLObjects
            clCreateEventFromGLsyncKHR clCreateFromGLTexture;
        CL_INVALID_OPERATION: clCreateImage2D clCreateImage3D clCreateSampler clEnqueueReadImage
            clEnqueueWriteImage clEnqueueCopyImage clEnqueueCopyImageToBuffer clEnqueueCopyBufferToImage
            clEnqueueMapImage clEnqueueNativeKernel clGetGLContextInfoKHR clGetDeviceIDsFromD3D10KHR
            clCreateFromD3D10BufferKHR clCreateFromD3D10Texture2DKHR clCreateFromD3D10Texture3DKHR
            clEnqueueAcquireD3D10ObjectsKHR clEnqueueReleaseD3D10ObjectsKHR clCreateSubDevicesEXT
            clRetainDeviceEXT clReleaseDeviceEXT clCreateImage clEnqueueFillImage clGetDeviceIDsFromD3D11KHR
            clCreateFromD3D11BufferKHR clCreateFromD3D11Texture2DKHR clCreateFromD3D11Texture3DKHR
            clCreateFromDX9MediaSurfaceKHR clEnqueueAcquireD3D11ObjectsKHR clEnqueueReleaseD3D11ObjectsKHR
            clGetDeviceIDsFromDX9MediaAdapterKHR clEnqueueAcquireDX9MediaSurfacesKHR
            clEnqueueReleaseDX9MediaSurfacesKHR clCreateFromEGLImageKHR clEnqueueAcquireEGLObjectsKHR
            clEnqueueReleaseEGLObjectsKHR clCreateEventFromEGLSyncKHR clCreatePipe clEnqueueSVMFree
            clEnqueueSVMMemcpy clEnqueueSVMMemFill clEnqueueSVMMap clEnqueueSVMUnmap
            clCreateSamplerWithProperties clSetKernelArgSVMPointer clSetKernelExecInfo
            clGetKernelSubGroupInfoKHR clCloneKernel clCreateProgramWithIL clEnqueueSVMMigrateMem
            clGetDeviceAndHostTimer clGetHostTimer clGetKernelSubGroupInfo clSetDefaultDeviceCommandQueue
            clSetProgramReleaseCallback clSetProgramSpecializationConstant clCreateBufferWithProperties
            clCreateImageWithProperties clSetContextDestructorCallback clGetKernelSuggestedLocalWorkSize;
    }
};

/// Its memory is never freed, because a loader reads it even when the handle is stale.
pub fn new_handle() -> usize {
    ptr::from_mut(Box::leak(Box::new(&DISPATCH))) as usize
}

pub fn platform_handle() -> usize {
    static PLATFORM: &cl_icd_dispatch = &DISPATCH;
    &raw const PLATFORM as usize
}

pub fn extension_function(name: In<c_char>) -> *mut c_void {
    match name.until_nul() {
        Some(b"clIcdGetPlatformIDsKHR") => exports::clIcdGetPlatformIDsKHR as _,
        Some(b"clGetPlatformInfo") => exports::clGetPlatformInfo as _,
        _ => ptr::null_mut(),
    }
}

extern "C" fn find_function(name: *const c_char) -> *mut c_void {
    extension_function(param(name))
}

extern "C" fn find_platform_function(id: cl_platform_id, name: *const c_char) -> *mut c_void {
    platform::check(param(id)).map_or(ptr::null_mut(), |()| find_function(name))
}

extern "C" fn no_image_formats(
    context: cl_context,
    flags: cl_mem_flags,
    kind: cl_mem_object_type,
    room: cl_uint,
    into: *mut cl_image_format,
    count: *mut cl_uint,
) -> cl_int {
    status_of(|| {
        context::check_image_query(param(context), flags, kind, room > 0 || into.is_null())?;
        param::<Out<u32>>(count).put(0);
        Ok(())
    })
}

extern "C" fn no_shared_memory(_: cl_context, _: cl_svm_mem_flags, _: usize, _: cl_uint) -> *mut c_void {
    ptr::null_mut()
}

extern "C" fn free_no_shared_memory(_: cl_context, _: *mut c_void) {}
