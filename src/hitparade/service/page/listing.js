// Reads the top of a board, page by page. A listing is a board's answer with all the rows read so far.

import { readPage } from "./api.js";

export const PAGE = 50;
const LARGEST_PAGE = 500;

/** Cursors pin a version, so the rows never mix two. */
export async function readListing(selection, length, signal) {
  const first = await readPage(selection, Math.min(length, LARGEST_PAGE), null, signal);
  return follow(selection, first, length, signal);
}

export async function extendListing(selection, listing, signal) {
  const length = listing.top.length + PAGE;
  try {
    return await follow(selection, listing, length, signal);
  } catch (error) {
    if (error.status !== 410) throw error;
    return readListing(selection, length, signal); // that version is gone
  }
}

async function follow(selection, listing, length, signal) {
  while (listing.next_cursor && listing.top.length < length) {
    const k = Math.min(length - listing.top.length, LARGEST_PAGE);
    const page = await readPage(selection, k, listing.next_cursor, signal);
    listing = { ...listing, top: [...listing.top, ...page.top], next_cursor: page.next_cursor };
  }
  return listing;
}
