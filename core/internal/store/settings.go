package store

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/names"
)

const settingsVersion = 1

// SettingsPath is absent from a queue that the original made, which then has the zero Settings.
var SettingsPath = names.Path{Dir: ExtDir, File: "settings"}

// Settings is what a queue remembers besides FORMAT. A zero field means the default.
type Settings struct {
	Version            int  `json:"version"`
	AllowUnsupportedFS bool `json:"allow_unsupported_fs,omitzero"`
	Volatile           bool `json:"volatile,omitzero"`

	// Coordinated is set while there may be an intent, a key, a group or a job that waits for one.
	Coordinated bool `json:"coordinated,omitzero"`

	PausedUntil uint64 `json:"paused_until_ns,omitzero"` // against the machine's clock
	Draining    bool   `json:"draining,omitzero"`

	MaxAttempts      uint32        `json:"max_attempts,omitzero"`
	Lease            time.Duration `json:"lease_ns,omitzero"`
	Delay            time.Duration `json:"delay_ns,omitzero"`
	Backoff          time.Duration `json:"backoff_ns,omitzero"` // negative: retry at once
	BackoffMax       time.Duration `json:"backoff_max_ns,omitzero"`
	MaxPayload       int64         `json:"max_payload,omitzero"`
	ReceiptRetention time.Duration `json:"receipt_retention_ns,omitzero"`
	MaxReceipts      int64         `json:"max_receipts,omitzero"`
	MaxReceiptBytes  int64         `json:"max_receipt_bytes,omitzero"`
}

func (s *Store) decodeSettings(data []byte) (Settings, error) {
	var settings Settings
	err := json.Unmarshal(data, &settings)
	path := s.Disk.Abs(SettingsPath.String())
	switch {
	case settings.Version > settingsVersion:
		return settings, errs.New(errs.ErrUnsupported, "%s has version %d; use a newer version of steadq", path, settings.Version)
	case err != nil || settings.Version != settingsVersion:
		return settings, errs.New(errs.ErrCorrupt, "%s is damaged; run `steadq fsck --repair`", path)
	}
	return settings, nil
}

// Settings returns the settings as they are now.
func (s *Store) Settings() (Settings, error) {
	settings, err := s.settings.Get()
	return settings, errs.IgnoreAbsent(err)
}

// AdmitPut says why no job may be added now, if so.
func (s *Store) AdmitPut(settings Settings) error {
	if settings.Draining {
		return errs.New(errs.ErrDraining, "%s is draining and takes no new jobs; `steadq undrain` ends that", s.Disk.Root)
	}
	return s.Disk.Healthy()
}

// MaxPayload returns the lower of the queue's two limits.
func (s *Store) MaxPayload(settings Settings) uint64 {
	return min(s.Format.MaxPayload, cmp.Or(uint64(settings.MaxPayload), s.Format.MaxPayload))
}

// WriteSettings replaces the settings. The caller excludes other writers.
func (s *Store) WriteSettings(settings Settings) error {
	settings.Version = settingsVersion
	data, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	return s.WithRoom(func() error { return s.Disk.WriteFile(SettingsPath, append(data, '\n'), 0) })
}

// UpdateSettings changes the settings durably. After a failure they are either old or new.
func (s *Store) UpdateSettings(ctx context.Context, change func(*Settings) error) error {
	return s.updateSettings(ctx, change, false)
}

// RewriteSettings is UpdateSettings, but also writes settings that are as asked already. Those may
// rest on a barrier that never ran, or that failed.
func (s *Store) RewriteSettings(ctx context.Context, change func(*Settings) error) error {
	return s.updateSettings(ctx, change, true)
}

func (s *Store) updateSettings(ctx context.Context, change func(*Settings) error, always bool) error {
	lock, err := s.LockExt(ctx, SettingsLock)
	if err != nil {
		return err
	}
	defer lock.Close()
	settings, err := s.Settings()
	before := settings
	if err == nil {
		err = change(&settings)
	}
	if err != nil || settings == before && before.Version != 0 && !always {
		return err
	}
	return s.WriteSettings(settings)
}
