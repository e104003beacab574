// A reporter for mocha that prints nothing: framework.py writes the log.
"use strict";
module.exports = class Reporter {};
