package format

import "github.com/steadq-go/steadq/names"

// A Header starts a job file. The extension follows it, then the payload, then nothing.
// Header and extension together are the envelope.
type Header struct {
	ID              names.JobID
	ExtensionLength uint32
	PayloadLength   uint64 // at most MaxPayload
	MaxAttempts     uint32 // at least 1
	Created         uint64 // Unix ns
	PayloadDigest   Digest // plain SHA-256
	EnvelopeDigest  Digest
}

const envelopeDigestAt = 96

// Seal sets ExtensionLength and EnvelopeDigest and returns the header's bytes. The extension
// comes from [Extension.Encode]. The caller keeps the other fields within their limits.
func (h *Header) Seal(extension []byte) [HeaderSize]byte {
	h.ExtensionLength = uint32(len(extension))
	var b [HeaderSize]byte
	KindJob.begin(b[:])
	be.PutUint32(b[12:], h.ExtensionLength)
	be.PutUint64(b[16:], h.PayloadLength)
	b[28] = sha256ID
	copy(b[32:], h.ID[:])
	be.PutUint32(b[48:], h.MaxAttempts)
	be.PutUint64(b[56:], h.Created)
	copy(b[64:], h.PayloadDigest[:])
	h.EnvelopeDigest = sumEnvelope(b[:], extension)
	copy(b[envelopeDigestAt:], h.EnvelopeDigest[:])
	return b
}

func sumEnvelope(header, extension []byte) Digest {
	var blank Digest
	return sum(kinds[KindJob].domain, header[:envelopeDigestAt], blank[:], extension)
}

// DecodeHeader reads the first [HeaderSize] bytes of b and ignores the rest. It tells the caller
// how much more to read; trust the fields only after [DecodeEnvelope]. With no digest to go by,
// it reports every fault as [ErrCorrupt], an unknown version included.
func DecodeHeader(b []byte) (Header, error) {
	b = b[:min(len(b), HeaderSize)]
	if err := KindJob.checkFrame(b); err != nil {
		return Header{}, err
	}
	return decodeHeaderFields(b, ErrCorrupt)
}

// decodeHeaderFields reports a version or algorithm that it does not know as unknown.
func decodeHeaderFields(b []byte, unknown error) (Header, error) {
	const k = KindJob
	if err := k.checkVersion(b, 0, unknown); err != nil {
		return Header{}, err
	}
	if b[28] != sha256ID {
		return Header{}, k.errorf(unknown, "digest algorithm is %d, and this program knows %d", b[28], sha256ID)
	}
	if err := k.checkZero(b, gap{24, 28}, gap{29, 32}, gap{52, 56}); err != nil {
		return Header{}, err
	}
	h := Header{
		ID:              names.JobID(b[32:]),
		ExtensionLength: be.Uint32(b[12:]),
		PayloadLength:   be.Uint64(b[16:]),
		MaxAttempts:     be.Uint32(b[48:]),
		Created:         be.Uint64(b[56:]),
		PayloadDigest:   Digest(b[64:]),
		EnvelopeDigest:  Digest(b[envelopeDigestAt:]),
	}
	if h.ExtensionLength > MaxExtension {
		return Header{}, k.errorf(ErrCorrupt, "extension length is %d, must be at most %d", h.ExtensionLength, MaxExtension)
	}
	if h.PayloadLength > MaxPayload {
		return Header{}, k.errorf(ErrCorrupt, "payload length is %d, must be at most %d", h.PayloadLength, uint64(MaxPayload))
	}
	if h.MaxAttempts == 0 {
		return Header{}, k.errorf(ErrCorrupt, "maximum attempts is 0, must be at least 1")
	}
	return h, nil
}

// DecodeEnvelope reads and checks the header, the extension and the digest that covers them.
// It ignores any bytes after the extension, and its results share no memory with its input.
// The file's size and the payload's digest are for the caller to check.
func DecodeEnvelope(headerAndExtension []byte) (Header, Extension, error) {
	const k = KindJob
	header := headerAndExtension[:min(len(headerAndExtension), HeaderSize)]
	if err := k.checkFrame(header); err != nil {
		return Header{}, Extension{}, err
	}
	rest, length := headerAndExtension[HeaderSize:], be.Uint32(header[12:])
	if uint64(len(rest)) < uint64(length) {
		return Header{}, Extension{}, k.errorf(ErrCorrupt,
			"extension length is %d, but only %d bytes follow", length, len(rest))
	}
	if sumEnvelope(header, rest[:length]) != Digest(header[envelopeDigestAt:]) {
		return Header{}, Extension{}, k.errorf(ErrCorrupt, "envelope digest does not match the header and extension")
	}
	h, err := decodeHeaderFields(header, ErrUnsupported)
	if err != nil {
		return Header{}, Extension{}, err
	}
	extension, err := DecodeExtension(rest[:length])
	if err != nil {
		return Header{}, Extension{}, err
	}
	return h, extension, nil
}
