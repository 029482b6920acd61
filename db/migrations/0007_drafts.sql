-- +goose Up
-- A draft keeps what was typed and its plan cannot hold, and outlasts being discarded or submitted.
alter table drafts add column notes text not null default '';
alter table drafts add column state text not null default 'open';
alter table drafts add column job_id text not null default '';
