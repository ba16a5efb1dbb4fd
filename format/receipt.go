package format

import "github.com/steadq-go/steadq/names"

// A Receipt is the compact record that replaces an acknowledged job's file, under the same name.
type Receipt struct {
	ID             names.JobID
	EnvelopeDigest Digest
	Attempt        uint32      // the attempt that was acknowledged
	Token          names.Token // its lease
	BucketStart    uint64      // when the receipt's bucket begins, in Unix ns
	PayloadLength  uint64
}

// Encode returns the record.
func (r Receipt) Encode() []byte {
	return KindReceipt.build(func(b []byte) {
		copy(b[12:], r.ID[:])
		copy(b[28:], r.EnvelopeDigest[:])
		be.PutUint32(b[60:], r.Attempt)
		copy(b[64:], r.Token[:])
		be.PutUint64(b[80:], r.BucketStart)
		be.PutUint64(b[88:], r.PayloadLength)
	})
}

// DecodeReceipt reads a whole compact receipt. The caller checks it against its path.
func DecodeReceipt(b []byte) (Receipt, error) {
	if err := KindReceipt.check(b); err != nil {
		return Receipt{}, err
	}
	return Receipt{
		ID:             names.JobID(b[12:]),
		EnvelopeDigest: Digest(b[28:]),
		Attempt:        be.Uint32(b[60:]),
		Token:          names.Token(b[64:]),
		BucketStart:    be.Uint64(b[80:]),
		PayloadLength:  be.Uint64(b[88:]),
	}, nil
}
