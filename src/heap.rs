//! The modules' allocator.
//!
//! An instance lives for one request, and each page that it touches costs a fault: about 2% of a small
//! request. General allocators spread their books over several pages, and grow the memory first. This
//! one packs blocks right behind the statics, and reuses freed ones of the same size class, which
//! also keeps an instance bounded in a host that calls it again and again.

#![expect(unsafe_code, reason = "an allocator cannot be written without it")]

use std::alloc::{GlobalAlloc, Layout};
use std::arch::wasm32::{memory_grow, memory_size};
use std::cell::Cell;
use std::ptr;

const WASM_PAGE: usize = 64 * 1024;
const ALIGNMENT: usize = 8;
const LARGEST_BLOCK: usize = 1 << 30;
const CLASSES: usize = class_of(LARGEST_BLOCK).0 + 1;

unsafe extern "C" {
    /// Where the linker's layout ends.
    static mut __heap_base: u8;
}

/// A bump allocator with a list of free blocks for each size class.
pub struct Heap {
    next: Cell<usize>,
    end: Cell<usize>,
    /// The first word of a free block points to the next.
    free: [Cell<*mut u8>; CLASSES],
}

// SAFETY: without the atomics feature, which this file is not built with, wasm has one thread.
unsafe impl Sync for Heap {}

/// The class of a size, and the size of its blocks: four steps for each doubling, from 32 bytes.
const fn class_of(size: usize) -> (usize, usize) {
    let last = size.saturating_sub(1);
    let shift = (last | 32).ilog2() as usize - 2;
    (4 * (shift - 3) + (last >> shift), ((last >> shift) + 1) << shift)
}

impl Heap {
    /// A heap that gives nothing until it is [opened](Self::open).
    #[expect(clippy::new_without_default, reason = "there can be only one")]
    pub const fn new() -> Self {
        let free = [const { Cell::new(ptr::null_mut()) }; CLASSES];
        Self { next: Cell::new(usize::MAX), end: Cell::new(0), free }
    }

    /// Takes over the memory behind the statics. It writes before it reads, since a page that is
    /// read first faults twice.
    pub fn open(&self) {
        // SAFETY: the pointer is to a field of this heap, and there is one thread.
        unsafe { self.end.as_ptr().write_volatile(memory_size::<0>() * WASM_PAGE) };
        // SAFETY: as above.
        if unsafe { self.next.as_ptr().read_volatile() } == usize::MAX {
            self.next.set((&raw mut __heap_base).expose_provenance());
        }
    }

    fn bump(&self, size: usize, alignment: usize) -> Option<*mut u8> {
        let start = self.next.get().checked_next_multiple_of(alignment.max(ALIGNMENT))?;
        let next = start.checked_add(size)?;
        if next > self.end.get() {
            // Growing is a system call, so it takes half as much again.
            let end = next.checked_add(next / 2)?.checked_next_multiple_of(WASM_PAGE)?;
            if memory_grow::<0>((end - self.end.get()) / WASM_PAGE) == usize::MAX {
                return None;
            }
            self.end.set(end);
        }
        self.next.set(next);
        Some(ptr::with_exposed_provenance_mut(start))
    }
}

// SAFETY: a block is cut once from memory that nothing else uses, at its class's full size and with at
// least `ALIGNMENT`; after that it is either in use or on its class's list.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (class, size) = class_of(layout.size());
        let Some(free) = self.free.get(class) else { return ptr::null_mut() };
        let block = free.get();
        if block.is_null() || layout.align() > ALIGNMENT {
            return self.bump(size, layout.align()).unwrap_or(ptr::null_mut());
        }
        // SAFETY: `dealloc` wrote this word.
        free.set(unsafe { block.cast::<*mut u8>().read() });
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if let Some(free) = self.free.get(class_of(layout.size()).0) {
            // SAFETY: the block is ours again, and has room and alignment for a pointer.
            unsafe { block.cast::<*mut u8>().write(free.replace(block)) };
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let ((_, old), (class, new)) = (class_of(layout.size()), class_of(size));
        // The last block grows in place, unless there is one to reuse.
        let may_grow = new > old
            && block.addr() + old == self.next.get()
            && self.free.get(class).is_some_and(|free| free.get().is_null());
        if new == old || (may_grow && self.bump(new - old, ALIGNMENT).is_some()) {
            return block;
        }
        // SAFETY: the caller vouches for the block and the size, and the new block is another.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
