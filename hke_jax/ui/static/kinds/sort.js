// A screen of items under their likeliest labels.
import { board as check } from "./check.js";

export const board = check;
