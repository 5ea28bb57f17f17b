COPY (FROM amounts()) TO 'amounts.csv';
COPY (FROM keys(50)) TO 'keys.csv';
