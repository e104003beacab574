// A reporter for mocha that prints nothing: the driver writes the log.
"use strict";
module.exports = class Reporter {};
