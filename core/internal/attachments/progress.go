package attachments

import (
	"encoding/binary"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/names"
)

// maxProgressText is in bytes.
const maxProgressText = 1024

// clockSlack allows for the start of an attempt being worked out from two clocks.
const clockSlack = 10 * time.Millisecond

const progressMagic = "SDQPROG\x00\x00\x01" // with the version

// Progress is what an attempt last said of itself.
type Progress struct {
	Fraction float64
	Text     string
	Updated  time.Time
}

// progressRecord has a fixed size, so that one write replaces all of it. A rename would cost a barrier on ext4
// without a journal.
type progressRecord struct {
	TextLength uint16
	Updated    int64
	Fraction   float64
	Text       [maxProgressText]byte
}

func checkProgress(fraction float64, text string) error {
	if !(fraction >= 0 && fraction <= 1) {
		return errs.New(errs.ErrInvalid, "progress is a fraction from 0 to 1, not %v", fraction)
	} else if len(text) > maxProgressText {
		return errs.New(errs.ErrInvalid, "the text of progress has at most %d bytes, not %d", maxProgressText, len(text))
	}
	return nil
}

// SetProgress replaces an attempt's progress. It fails only for a bad argument.
func SetProgress(d *queuedir.Dir, id names.JobID, attempt uint32, fraction float64, text string) error {
	err := checkProgress(fraction, text)
	if err == nil {
		_ = writeProgress(d, id, attempt, fraction, text) // it is advisory
	}
	return err
}

func writeProgress(d *queuedir.Dir, id names.JobID, attempt uint32, fraction float64, text string) error {
	record := progressRecord{Updated: d.Sys.Now().UnixNano(), Fraction: fraction}
	record.TextLength = uint16(copy(record.Text[:], text))
	data, err := binary.Append([]byte(progressMagic), binary.BigEndian, &record)
	if err != nil {
		return err
	}
	file, err := createOrOpen(d, progressPath(d, id, attempt))
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteAt(appendSum(data), 0)
	return err
}

// ReadProgress returns what an attempt that began at a time has reported, or the zero Progress.
func ReadProgress(d *queuedir.Dir, id names.JobID, attempt uint32, began time.Time) Progress {
	data, _ := d.Disk.ReadFile(progressPath(d, id, attempt)) // it is advisory
	body, ok := checked(data, progressMagic)
	var record progressRecord
	if _, err := binary.Decode(body, binary.BigEndian, &record); !ok || err != nil {
		return Progress{}
	}
	text := string(record.Text[:min(record.TextLength, maxProgressText)])
	updated := time.Unix(0, record.Updated)
	stale := updated.Before(began.Add(-clockSlack)) // a released attempt had this number too
	if stale || checkProgress(record.Fraction, text) != nil {
		return Progress{}
	}
	return Progress{record.Fraction, text, updated}
}
