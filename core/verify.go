package core

import (
	"crypto/sha256"
	"io"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/format"
)

// VerifyOptions configures [Verify]. The zero value, or nil, is the default.
type VerifyOptions struct {
	// Deep also hashes a job's payload, in constant memory.
	Deep bool
}

// Record is what one file of a queue holds. The fields for other kinds of file are nil.
type Record struct {
	Job       *format.Header
	Extension *format.Extension // of a job whose envelope is valid
	Format    *format.Queue
	Receipt   *format.Receipt // a compact one; until then a receipt is a job file
	Watermark *format.Watermark
}

// Verify checks a file of size bytes against its own digests, wherever it is and whatever its name.
// The error is [ErrInvalid] if it is no kind of file that a queue has. After [ErrCorrupt], the record
// holds as much as could be read.
func Verify(file io.ReaderAt, size int64, options *VerifyOptions) (record Record, err error) {
	head, err := io.ReadAll(io.NewSectionReader(file, 0, min(size, format.HeaderSize+format.MaxExtension)))
	if err != nil {
		return record, err
	}
	switch format.KindOf(head) {
	case format.KindJob:
		if record, err = verifyEnvelope(head, size); err == nil && orZero(options).Deep {
			err = verifyPayload(file, size, record.Job)
		}
	case format.KindQueue:
		record.Format, err = decoded(format.DecodeQueue(head))
	case format.KindReceipt:
		record.Receipt, err = decoded(format.DecodeReceipt(head))
	case format.KindWatermark:
		record.Watermark, err = decoded(format.DecodeWatermark(head))
	default:
		err = errs.New(ErrInvalid,
			"not a job, a receipt, a FORMAT file or a watermark, or else its first 8 bytes are damaged")
	}
	return record, err
}

func decoded[T any](value T, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	return &value, nil
}

func verifyEnvelope(head []byte, size int64) (Record, error) {
	header, extension, err := format.DecodeEnvelope(head)
	if err != nil {
		unproven, _ := decoded(format.DecodeHeader(head))
		return Record{Job: unproven}, err
	}
	if have := size - format.HeaderSize - int64(header.ExtensionLength); have != int64(header.PayloadLength) {
		err = errs.New(ErrCorrupt, "corrupt job: the payload has %d bytes, not %d", have, header.PayloadLength)
	}
	return Record{Job: &header, Extension: &extension}, err
}

func verifyPayload(file io.ReaderAt, size int64, header *format.Header) error {
	hash, length := sha256.New(), int64(header.PayloadLength)
	if _, err := io.Copy(hash, io.NewSectionReader(file, size-length, length)); err != nil {
		return err
	}
	if format.Digest(hash.Sum(nil)) != header.PayloadDigest {
		return errs.New(ErrCorrupt, "corrupt job: the payload does not match its digest")
	}
	return nil
}
