package spec

import (
	"os"
	"syscall"
	"unsafe"
)

// preferHugePages spares a large table most of its TLB misses.
func preferHugePages(words []uint64) { advise(words, syscall.MADV_HUGEPAGE) }

// discardPages returns the memory of words, which nobody will read again, to
// the system without waiting for the garbage collector.
func discardPages(words []uint64) { advise(words, syscall.MADV_DONTNEED) }

// advise covers the whole pages inside words.
func advise(words []uint64, advice int) {
	start := unsafe.Pointer(unsafe.SliceData(words))
	page, length := os.Getpagesize(), len(words)*8
	skip := int(-uintptr(start) % uintptr(page))
	if length-skip >= page {
		// Advice that the system refuses costs only speed or memory.
		_ = syscall.Madvise(unsafe.Slice((*byte)(start), length)[skip:][:(length-skip)/page*page], advice)
	}
}
