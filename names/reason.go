package names

import "strconv"

// A DeadReason says why a job is dead. See spec/reasons.md.
type DeadReason uint16

// The reasons that the protocol defines.
const (
	Unspecified            DeadReason = iota // buried with no reason given
	ConsumerRejected                         // the consumer will never be able to run it
	UnsupportedContentType                   // the consumer cannot read its content type
	AdministrativeBury                       // an operator buried it
	AttemptsExhausted                        // its last attempt failed or expired

	// Expired is this implementation's own: the job was not started in time.
	Expired DeadReason = 0xff

	// FirstApplicationReason and all above it are for applications to define.
	FirstApplicationReason DeadReason = 0x100
)

var deadReasons = [...]string{
	Unspecified:            "unspecified",
	ConsumerRejected:       "consumer_rejected",
	UnsupportedContentType: "unsupported_content_type",
	AdministrativeBury:     "administrative_bury",
	AttemptsExhausted:      "attempts_exhausted",
}

// String returns the reason's name, or its number, as in "0x0100", if it has none.
func (r DeadReason) String() string {
	if r == Expired {
		return "expired"
	}
	return reasonName(deadReasons[:], uint16(r))
}

// ParseDeadReason reads the name, or the number from 0 to 4, of a reason that the protocol defines.
func ParseDeadReason(text string) (DeadReason, error) {
	word := fold(text)
	for code, name := range deadReasons {
		if word == name || word == strconv.Itoa(code) {
			return DeadReason(code), nil
		}
	}
	return 0, invalid("reason", text,
		"0 to 4, or unspecified, consumer_rejected, unsupported_content_type, administrative_bury or attempts_exhausted")
}

// A QuarantineReason says what was proven wrong with a file. See spec/reasons.md.
type QuarantineReason uint16

// The reasons that the protocol defines.
const (
	EnvelopeCorrupt            QuarantineReason = iota + 1 // bad header, extension or size
	PayloadCorrupt                                         // the payload does not match its digest
	FilenameParseFailed                                    // the name is outside the grammar
	FilenameTagFailed                                      // the name does not belong where it is
	FilenameHeaderMismatch                                 // the name and the header disagree
	UnsupportedRequiredFeature                             // it needs a feature that the reader lacks
	DuplicateStateConflict                                 // two files claim to be one job
	NonRegularFile                                         // a link, directory or device under a job's name
	UnexpectedHardLink                                     // the file has a second name
	CrossDeviceObject                                      // the file is on another filesystem
	ImpossibleStateTransition                              // no run of transitions leads to this name
)

var quarantineReasons = [...]string{
	EnvelopeCorrupt:            "envelope_corrupt",
	PayloadCorrupt:             "payload_corrupt",
	FilenameParseFailed:        "filename_parse_failed",
	FilenameTagFailed:          "filename_tag_failed",
	FilenameHeaderMismatch:     "filename_header_mismatch",
	UnsupportedRequiredFeature: "unsupported_required_feature",
	DuplicateStateConflict:     "duplicate_state_conflict",
	NonRegularFile:             "non_regular_file",
	UnexpectedHardLink:         "unexpected_hard_link",
	CrossDeviceObject:          "cross_device_object",
	ImpossibleStateTransition:  "impossible_state_transition",
}

// String returns the reason's name, or its number, as in "0x000c", if it has none.
func (r QuarantineReason) String() string { return reasonName(quarantineReasons[:], uint16(r)) }

func reasonName(known []string, code uint16) string {
	if int(code) < len(known) && known[code] != "" {
		return known[code]
	}
	return string(appendHex([]byte("0x"), uint64(code), 2))
}
