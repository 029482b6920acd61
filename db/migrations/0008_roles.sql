-- +goose Up
-- A plan whose group has been replaced stands for one of another name, and for a time owns two.
alter table resources add column role text not null default '';
