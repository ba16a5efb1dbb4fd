// Package format encodes and decodes the records of a SteadQ/1 queue: the FORMAT file, a job's
// header and extension, the compact receipt and the wall watermark. It does no I/O.
// The byte layouts are in spec/format.md.
//
// Decoders are strict: they accept only the one encoding that a value has. Every error wraps
// [ErrCorrupt], [ErrUnsupported] or [ErrInvalid].
package format
