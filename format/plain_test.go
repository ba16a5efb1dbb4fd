package format

import "testing"

func TestThePlainExtensionIsWhatTheLibraryMakes(t *testing.T) {
	encoded, err := Extension{ContentType: plainType}.encode()
	if err != nil || string(encoded) != plainExtension {
		t.Errorf("got %q, %v", encoded, err)
	}
}
